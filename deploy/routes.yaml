# For Traefik: every request goes to a replica that is ready.
http:
  routers:
    logitd:
      rule: PathPrefix(`/`)
      service: logitd
  services:
    logitd:
      loadBalancer:
        serversTransport: logitd
        servers:
          - url: http://logitd-1:8000
          - url: http://logitd-2:8000
        healthCheck:
          path: /readyz
          interval: 1s
          timeout: 2s
  serversTransports:
    logitd:
      forwardingTimeouts:
        # Below logitd's 75 s, so that a request never meets a connection that is just being closed.
        idleConnTimeout: 60s
