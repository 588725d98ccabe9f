# All that the cordon example needs. Taskwire's own roles stay as they are.
# RBAC cannot limit a patch to some fields, so this account can also change a node's labels and taints.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: taskwire-cordon
  namespace: taskwire
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: taskwire-cordon
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: taskwire-cordon
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: taskwire-cordon}
subjects:
  - {kind: ServiceAccount, name: taskwire-cordon, namespace: taskwire}
