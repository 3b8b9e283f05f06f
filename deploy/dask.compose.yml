# A server whose training jobs run on a Dask scheduler with two workers. See docs/large-tables.md.
name: logitd-dask

# All run one image, since the workers need the same logitd as the server.
x-image: &image
  build:
    context: ..
    args:
      EXTRAS: --extra s3 --extra dask
  # Docker's own 10 s would cut short a shutdown, which may take 24 s.
  stop_grace_period: 30s
  restart: unless-stopped

x-dask: &dask
  <<: *image
  entrypoint: [dask]
  # The image's own check asks for a logitd server.
  healthcheck:
    disable: true

# The same path in every container, since the workers open the files that the command names.
x-tables: &tables
  type: bind
  source: ${LOGITD_TABLES:-../examples}
  target: /tables
  read_only: true

x-worker: &worker
  <<: *dask
  command: [worker, "tcp://scheduler:8786", --no-dashboard, --memory-limit, "${WORKER_MEMORY:-4GiB}"]
  environment:
    OPENBLAS_NUM_THREADS: 1
  volumes:
    - *tables
  depends_on:
    - scheduler

services:
  logitd:
    <<: *image
    ports:
      - "${LOGITD_HOST:-127.0.0.1}:8000:8000"
    environment:
      LOGITD_ADMIN_TOKEN: ${LOGITD_ADMIN_TOKEN:?Set LOGITD_ADMIN_TOKEN to a secret}
      LOGITD_API_TOKEN: ${LOGITD_API_TOKEN:-}
      LOGITD_CLUSTER: tcp://scheduler:8786
    volumes:
      - models:/data/models
      - *tables
    depends_on:
      - worker-1
      - worker-2

  # Whoever reaches its port can run any code on the cluster, so the port is not published.
  scheduler:
    <<: *dask
    command: [scheduler, --port, "8786", --no-dashboard]

  worker-1: *worker
  worker-2: *worker

volumes:
  models:
