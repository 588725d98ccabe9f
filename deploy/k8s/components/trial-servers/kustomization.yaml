# One NATS server and one Postgres, each on a volume of the default storage class. Neither has a standby or TLS.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [nats.yaml, postgres.yaml]

configMapGenerator:
  - name: taskwire-nats
    files: [nats.conf]
    options:
      labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: nats}

patches:
  - path: use-nats.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/name=taskwire}
  - path: use-postgres.yaml
