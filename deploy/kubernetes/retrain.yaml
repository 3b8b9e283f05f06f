apiVersion: batch/v1
kind: CronJob
metadata:
  name: logitd-retrain
spec:
  schedule: "0 3 1 * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A version that the gate holds fails the job. Trying again would only store another.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: logitd
          # Their variables would begin with LOGITD_.
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: retrain
              args: [train, --model, default, --source, journal, --note, monthly retrain]
              image: logitd
              envFrom:
                - configMapRef: {name: logitd}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
              volumeMounts:
                - {name: scratch, mountPath: /tmp}
          volumes:
            - name: scratch
              emptyDir: {sizeLimit: 20Gi}
