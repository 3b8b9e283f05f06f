# Two replicas behind a load balancer, with their store in S3. See docs/deployment.md.
name: logitd-replicas

x-replica: &replica
  build: ..
  environment:
    LOGITD_STORE: s3://logitd/models
    LOGITD_ADMIN_TOKEN: ${LOGITD_ADMIN_TOKEN:?Set LOGITD_ADMIN_TOKEN to a secret}
    LOGITD_API_TOKEN: ${LOGITD_API_TOKEN:-}
    LOGITD_WORKERS: ${LOGITD_WORKERS:-}
    # Time for the balancer's health check to notice, before the port closes.
    LOGITD_DRAIN_SECONDS: 5
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: logitd
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?Set S3_SECRET to a secret}
  depends_on:
    s3:
      condition: service_healthy
  # Docker's own 10 s would cut the drain short.
  stop_grace_period: 30s
  restart: unless-stopped

services:
  # Named one by one, so that each can be restarted alone.
  logitd-1: *replica
  logitd-2: *replica

  balancer:
    image: traefik:v3.7
    command:
      - --entrypoints.web.address=:8000
      # Its own limit of 60 s would cut a large upload short. The replicas end those that stall.
      - --entrypoints.web.transport.respondingtimeouts.readtimeout=1h
      - --providers.file.filename=/etc/traefik/routes.yaml
      - --global.checknewversion=false
      - --global.sendanonymoususage=false
    ports:
      - "${LOGITD_HOST:-127.0.0.1}:8000:8000"
    volumes:
      - ./routes.yaml:/etc/traefik/routes.yaml:ro
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 port asks for keys, so the others stay inside the container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1024
      -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: logitd
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?Set S3_SECRET to a secret}
    healthcheck:
      # This also makes the bucket, the first time.
      test:
        - CMD-SHELL
        - >-
          echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep -q 'logitd[[:space:]]'
          || { echo s3.bucket.create -name logitd | weed shell -master=127.0.0.1:9333; false; }
      interval: 10s
      timeout: 10s
      start_period: 60s
    volumes:
      - s3:/data
    restart: unless-stopped

volumes:
  s3:
