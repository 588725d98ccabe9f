# every-service.yaml has the rest of this Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: taskwire-watcher
  labels: {app.kubernetes.io/component: watcher}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: watcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: watcher}
    spec:
      serviceAccountName: taskwire-watcher
      containers:
        - name: taskwire
          args: [watcher]
          env:
            - {name: TASKWIRE_LEASE_NAME, value: taskwire-watcher}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: taskwire-watcher
  labels: {app.kubernetes.io/component: watcher}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: watcher}
---
# The Lease is created here and not by the watcher, because RBAC cannot limit "create" to one name.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: taskwire-watcher
