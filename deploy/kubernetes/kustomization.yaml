apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, scaling.yaml, retrain.yaml]
images:
  - {name: logitd, newTag: 0.2.0}
configMapGenerator:
  - name: logitd
    literals:
      - LOGITD_STORE=s3://logitd/models
      - LOGITD_JOURNAL=s3://logitd/journal
      - AWS_REGION=us-east-1
