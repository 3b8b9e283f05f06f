// Calls a server through the types that were generated from it. An expected error that does not come fails the build.
import createClient from "openapi-fetch";
import type { paths as Loans } from "./loans.js";
import type { paths as Server } from "./server.js";

declare const process: { argv: string[] };
const [baseUrl, token] = process.argv.slice(2);
const server = createClient<Server>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
const loans = createClient<Loans>({ baseUrl });
const row = { age: 41, income: 52.5, region: "west", owner: "yes" } as const;
const params = { path: { name: "typed" } };

const general = await server.POST("/models/{name}/predict_proba", { params, body: { features: row } });
const report = await server.GET("/models/{name}/report", { params });
const own = await loans.POST("/models/typed/classify", { body: { features: row, threshold: 0.01 } });
const probability: number | null | undefined = general.data?.probability;
const label: "no" | "yes" | null | undefined = own.data?.label;
const auc: number | null | undefined = report.data?.validation.auc;
console.log(JSON.stringify({ probability, label, auc }));

export function mistakes() {
  // @ts-expect-error: a misspelt feature
  loans.POST("/models/typed/classify", { body: { features: { agee: 41, income: 52.5, region: "west", owner: "yes" } } });
  // @ts-expect-error: a null that the model does not take
  loans.POST("/models/typed/classify", { body: { features: { ...row, age: null } } });
}
