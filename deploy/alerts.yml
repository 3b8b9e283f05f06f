# Prometheus rules for logitd. Scrape each replica, and not the balancer.
groups:
  - name: logitd
    rules:
      - alert: LogitdFeatureDrifted
        expr: max by (model, feature) (logitd_drifted) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feature }} of {{ $labels.model }} has moved away from its training rows"
      - alert: LogitdFeatureTurnedNull
        expr: |
          max by (model, feature) (logitd_null_share > 0.9 and on (instance, model) logitd_traffic_rows >= 50)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feature }} of {{ $labels.model }} is nearly always null"
      - alert: LogitdScoresDrifted
        expr: max by (model) (logitd_score_drift_psi > 0.25 and on (instance, model) logitd_traffic_rows >= 500)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The scores of {{ $labels.model }} have moved"
      - alert: LogitdJournalDropsRows
        expr: sum by (model) (increase(logitd_journal_dropped_rows_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The journal is losing rows of {{ $labels.model }}"
      - alert: LogitdJournalUnavailable
        expr: sum(increase(logitd_journal_failures_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The journal cannot be written
      - alert: LogitdChallengerFailsRows
        expr: sum by (model) (increase(logitd_challenger_failed_rows_total[10m])) > 0
        labels: {severity: info}
        annotations:
          summary: "The challenger of {{ $labels.model }} cannot score some rows"
      - alert: LogitdServerErrors
        expr: sum by (model) (increase(logitd_failed_requests_total{status="5xx"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Requests are failing
      - alert: LogitdRequestsRefused
        expr: |
          sum by (model) (rate(logitd_failed_requests_total{status="4xx", model!=""}[10m]))
            > 0.05 * sum by (model) (rate(logitd_requests_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the requests to {{ $labels.model }} are refused"
      - alert: LogitdStoreDown
        expr: min(logitd_store_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The store cannot be read
      - alert: LogitdModelDamaged
        expr: max by (model) (logitd_model_damaged) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A record of {{ $labels.model }} cannot be read"
      - alert: LogitdReplicasDisagree
        expr: max by (model) (logitd_live_version) != min by (model) (logitd_live_version)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Replicas serve different versions of {{ $labels.model }}"
      - alert: LogitdTokensFileBroken
        expr: min(logitd_tokens_file_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The tokens file cannot be read, so no token can be added or revoked
