services:
  logitd:
    build: .
    ports:
      - "8000:8000"
    environment:
      # Scoring needs no token. Training does, since a container's clients are not local to it.
      LOGITD_ADMIN_TOKEN: ${LOGITD_ADMIN_TOKEN:-}
      LOGITD_API_TOKEN: ${LOGITD_API_TOKEN:-}
      LOGITD_THRESHOLD: ${LOGITD_THRESHOLD:-}
    volumes:
      - models:/data/models
    restart: unless-stopped

volumes:
  models:
