apiVersion: v1
kind: ServiceAccount
metadata:
  name: logitd
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: logitd
spec:
  selector: {app.kubernetes.io/name: logitd}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: logitd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: logitd}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: logitd}
    spec:
      serviceAccountName: logitd
      # Their variables would begin with LOGITD_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30
      containers:
        - name: logitd
          args: [serve]
          image: logitd
          envFrom:
            - configMapRef: {name: logitd}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          env:
            - {name: LOGITD_ADMIN_TOKEN_FILE, value: /secrets/admin-token}
            - {name: LOGITD_TOKENS_FILE, value: /secrets/tokens.toml}
            # Time for the Service to stop sending here.
            - {name: LOGITD_DRAIN_SECONDS, value: "5"}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: logitd, defaultMode: 288}  # 0440
        - name: scratch
          emptyDir: {sizeLimit: 20Gi}
