# every-service.yaml has the rest of this Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: taskwire-notifier
  labels: {app.kubernetes.io/component: notifier}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: notifier}
  template:
    metadata:
      labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: notifier}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: taskwire
          args: [notifier]
          env:
            - {name: TASKWIRE_RULES, value: /etc/taskwire/rules/rules.yaml}
          envFrom:
            - secretRef: {name: taskwire-sinks, optional: true}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: rules, mountPath: /etc/taskwire/rules, readOnly: true}
      volumes:
        - name: rules
          configMap: {name: taskwire-rules}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: taskwire-notifier
  labels: {app.kubernetes.io/component: notifier}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: notifier}
