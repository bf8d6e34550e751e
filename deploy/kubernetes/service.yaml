# Each pod holds a service and a scheduler. Of the Secret, the scheduler sees only its own token.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rmq-service
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: rmq-service}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rmq-service}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would start with RMQ_ too
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rmq-service}
      volumes:
        - name: secrets
          secret: {secretName: rmq}
        - name: scheduler
          secret:
            secretName: rmq
            items: [{key: scheduler-token, path: scheduler-token}]
      containers:
        - name: service
          image: rmq-service
          env:
            - {name: RMQ_DB_FILE, value: /secrets/db}
            - {name: RMQ_AMQP_FILE, value: /secrets/amqp}
            - {name: RMQ_BOOTSTRAP_TOKEN_FILE, value: /secrets/bootstrap-token}
            - {name: RMQ_BOOTSTRAP_PASSWORD_FILE, value: /secrets/bootstrap-password}
            - {name: RMQ_SCHEDULER_TOKEN_FILE, value: /secrets/scheduler-token}
          ports:
            - {name: rpc, containerPort: 20881}
            - {name: ops, containerPort: 20882}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
          # /healthz answers during a long migration too, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop: # until the pod has left the Service, and its scheduler has reported its last answers
              sleep: {seconds: 10}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: schedule
          image: rmq-schedule
          env:
            - {name: RMQ_SERVICE, value: "127.0.0.1:20881"}
            - {name: RMQ_TOKEN_FILE, value: /secrets/scheduler-token}
          ports:
            - {name: schedule-ops, containerPort: 20883}
          volumeMounts:
            - {name: scheduler, mountPath: /secrets, readOnly: true}
          # No readiness probe: a failed job must not take the service out of its Service.
          livenessProbe:
            httpGet: {path: /healthz, port: schedule-ops}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          securityContext: *restricted
---
apiVersion: v1
kind: Service
metadata:
  name: rmq-service
  labels: {app.kubernetes.io/name: rmq-service}
spec:
  clusterIP: None # clients take each address of the name as a replica, and fail over by themselves
  selector: {app.kubernetes.io/name: rmq-service}
  ports:
    - {name: rpc, port: 20881, targetPort: rpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rmq-service
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: rmq-service}
