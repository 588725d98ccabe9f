# The three services in an existing namespace, which is the only one they watch. Nothing here is cluster-wide.
# Choose the namespace with kubectl's -n. Its Secret "taskwire" needs the keys nats-url, database-url and api-token.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, binding.yaml]

patches:
  - target: {kind: ClusterRole, name: taskwire-watcher-workloads}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: Role}
      - {op: remove, path: /metadata/labels/taskwire.io~1aggregate-to-watcher}
  - target: {kind: Namespace|ClusterRoleBinding}
    patch: '{$patch: delete, kind: any, metadata: {name: any}}'
  - target: {kind: ClusterRole, name: taskwire-watcher|taskwire-watcher-nodes}
    patch: '{$patch: delete, kind: any, metadata: {name: any}}'
  - path: watcher.yaml
