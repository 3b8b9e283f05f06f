services:
  logitd:
    build: .
    ports:
      # Docker opens a published port past the host's firewall, so other machines reach it only if you say so.
      - "${LOGITD_HOST:-127.0.0.1}:8000:8000"
    environment:
      # Scoring needs no token. Training takes this one or, if it is empty, that of `logitd token` in the container.
      LOGITD_ADMIN_TOKEN: ${LOGITD_ADMIN_TOKEN:-}
      LOGITD_API_TOKEN: ${LOGITD_API_TOKEN:-}
      LOGITD_THRESHOLD: ${LOGITD_THRESHOLD:-}
    volumes:
      - models:/data/models
    # Docker's own 10 s would cut short a shutdown, which may take 24 s.
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  models:
