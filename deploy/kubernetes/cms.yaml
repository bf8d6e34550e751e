apiVersion: apps/v1
kind: Deployment
metadata:
  name: rmq-cms
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: rmq-cms}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rmq-cms}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would start with RMQ_ too
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cms
          image: rmq-cms
          env:
            - {name: RMQ_SERVICE, value: "rmq-service:20881"}
          ports:
            - {name: http, containerPort: 10081}
            - {name: ops, containerPort: 20884}
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop: # until the pod has left the Service
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: rmq-cms
  labels: {app.kubernetes.io/name: rmq-cms}
spec:
  selector: {app.kubernetes.io/name: rmq-cms}
  ports:
    - {name: http, port: 10081, targetPort: http}
