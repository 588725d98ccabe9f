# Only the watcher has a ServiceAccount. It reads no Secret, and writes nothing but its own Lease.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: taskwire-watcher
---
# This role aggregates every ClusterRole that has the label below. Add such a role for your own kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: taskwire-watcher
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {taskwire.io/aggregate-to-watcher: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: taskwire-watcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: taskwire-watcher}
subjects:
  - {kind: ServiceAccount, name: taskwire-watcher}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: taskwire-watcher-nodes
  labels: {taskwire.io/aggregate-to-watcher: "true"}
rules:
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: taskwire-watcher-workloads
  labels: {taskwire.io/aggregate-to-watcher: "true"}
rules:
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [pods, events, replicationcontrollers], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mxjobs, mpijobs], verbs: [get, list, watch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get, list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, watch]}
  - {apiGroups: [batch.volcano.sh], resources: [jobs, cronjobs], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [get, list, watch]}
  - {apiGroups: [ray.io], resources: [rayjobs, rayclusters, rayservices], verbs: [get, list, watch]}
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications, scheduledsparkapplications], verbs: [get, list, watch]}
  - {apiGroups: [argoproj.io], resources: [workflows, cronworkflows], verbs: [get, list, watch]}
  - {apiGroups: [tekton.dev], resources: [taskruns, pipelineruns], verbs: [get, list, watch]}
  - {apiGroups: [apps.kruise.io], resources: [broadcastjobs, advancedcronjobs], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: taskwire-watcher-lease
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [taskwire-watcher], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: taskwire-watcher-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taskwire-watcher-lease}
subjects:
  - {kind: ServiceAccount, name: taskwire-watcher}
