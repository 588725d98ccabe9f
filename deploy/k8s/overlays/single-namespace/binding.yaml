apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: taskwire-watcher-workloads
  labels: {app.kubernetes.io/name: taskwire}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taskwire-watcher-workloads}
subjects:
  - {kind: ServiceAccount, name: taskwire-watcher}
