# Needs an image built from the Dockerfile, and a Secret named ingestd with ADMIN_TOKEN and the
# storage's credentials. See docs/operations.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ingestd
data:
  ingestd.yaml: |
    catalog:
      warehouse: s3://lake/warehouse
    admin:
      listen: 0.0.0.0:9464
      token: ${ADMIN_TOKEN}
    pipelines:
      - name: clicks
        source:
          kafka: {brokers: ["kafka:9092"], topics: [clicks]}
        table: {name: web.clicks}
        bad-records: {action: dead-letter}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingestd
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: ingestd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ingestd}
    spec:
      # Time to commit what is buffered. A pod that is killed sooner loses nothing.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ingestd
          image: ingestd:local
          args: [run, -c, /etc/ingestd/ingestd.yaml, --log-format, json]
          envFrom:
            - secretRef: {name: ingestd}
          ports:
            - {name: admin, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/ingestd, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: ingestd}
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: ingestd
  labels: {app.kubernetes.io/name: ingestd}
spec:
  clusterIP: None
  # The page and the metrics matter most when a pod is not ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: ingestd}
  ports:
    - {name: admin, port: 9464, targetPort: admin}
