"""The Kustomize base: valid by Kubernetes' own schemas, and its containers' commands run with its settings."""

import kubernetes_validate
import pandas as pd
import yaml

from logitd.tokens import new_entry
from tests.support.data import loans
from tests.support.http import Endpoint, ok
from tests.support.processes import eventually
from tests.support.s3 import aws_variables, fresh_store
from tests.support.server import ROOT, Server, run_logitd

BASE = ROOT / "deploy/kubernetes"
KUSTOMIZATION = yaml.safe_load((BASE / "kustomization.yaml").read_text())
OBJECTS = {
    own["kind"]: own for file in KUSTOMIZATION["resources"] for own in yaml.safe_load_all((BASE / file).read_text())
}


def test_every_object_is_valid():
    assert len(OBJECTS) == 6
    for own in OBJECTS.values():
        kubernetes_validate.validate(own, "1.33", strict=True)


def test_the_server_and_the_monthly_job_run(s3_port, tmp_path):
    (container,) = OBJECTS["Deployment"]["spec"]["template"]["spec"]["containers"]
    (job,) = OBJECTS["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    bucket, (token, entry) = fresh_store(), new_entry("team", "admin", None)
    literals = (
        own.replace("s3://logitd", bucket).split("=") for own in KUSTOMIZATION["configMapGenerator"][0]["literals"]
    )
    # Under a read-only root, nothing can be written to a home.
    shared = dict(literals) | aws_variables(s3_port) | dict.fromkeys(["HOME", "XDG_CONFIG_HOME"], "/proc/none")
    env = shared | {own["name"]: own["value"].replace("/secrets", str(tmp_path)) for own in container["env"]}
    (tmp_path / "admin-token").write_text("secret\n")
    (tmp_path / "tokens.toml").write_text(entry)
    assert container["args"] == ["serve"]
    with Server(env["LOGITD_STORE"], env=env) as server:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            ok(server.client.get(container[probe]["httpGet"]["path"]))
        server.client.headers["Authorization"] = f"Bearer {token}"
        (model := Endpoint(server.client, "default")).train(loans(), target="defaulted")
        model.probabilities(later := loans(seed=1).assign(id=range(600)), key="id")
        ok(model.post("outcomes", pd.DataFrame({"key": later.id, "outcome": later.defaulted})))
        done = run_logitd(*job["args"], env=shared, cwd="/proc")
        assert done.returncode == 0, done.stderr
        eventually(lambda: ok(model.get())["version"] == 2)
