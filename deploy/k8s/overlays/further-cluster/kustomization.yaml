# Only a watcher, which publishes to the NATS of a Taskwire elsewhere. Name the cluster in taskwire.yaml.
# The Secret "taskwire" needs the key nats-url.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: taskwire
resources: [../../base]

configMapGenerator:
  - name: taskwire-settings
    behavior: replace
    files: [taskwire.yaml]

patches:
  - target: {labelSelector: "app.kubernetes.io/component in (archiver, notifier)"}
    patch: '{$patch: delete, kind: any, metadata: {name: any}}'
