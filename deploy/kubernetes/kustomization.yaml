# Needs a Secret named rmq with the keys db, amqp, bootstrap-token, bootstrap-password and scheduler-token: see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, cms.yaml]
images:
  - {name: rmq-service, newName: registry.example.com/rmq-service, newTag: v0.1.0}
  - {name: rmq-schedule, newName: registry.example.com/rmq-schedule, newTag: v0.1.0}
  - {name: rmq-cms, newName: registry.example.com/rmq-cms, newTag: v0.1.0}
