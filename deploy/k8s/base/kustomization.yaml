# The three services, watching the whole cluster. Apply one of ../overlays: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - rbac.yaml
  - watcher.yaml
  - archiver.yaml
  - notifier.yaml

patches:
  - path: every-service.yaml
    target: {kind: Deployment}

labels:
  - pairs: {app.kubernetes.io/name: taskwire}

configMapGenerator:
  - name: taskwire-settings
    files: [taskwire.yaml]
  - name: taskwire-rules
    files: [rules.yaml]
    options:
      disableNameSuffixHash: true # The notifier reloads it, so a change needs no rollout.
      labels: {app.kubernetes.io/component: notifier}
