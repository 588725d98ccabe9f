# every-service.yaml has the rest of this Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: taskwire-archiver
  labels: {app.kubernetes.io/component: archiver}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: archiver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: archiver}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: taskwire
          args: [archiver]
          env:
            - name: TASKWIRE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: taskwire, key: database-url}}
            # The archiver refuses to start unless it has this token or another way to log in.
            - name: TASKWIRE_API_TOKEN
              valueFrom: {secretKeyRef: {name: taskwire, key: api-token, optional: true}}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          lifecycle:
            # Keep serving until the Service has stopped sending requests to this pod.
            preStop: {sleep: {seconds: 5}}
          volumeMounts:
            - {name: archiver, mountPath: /etc/taskwire/archiver, readOnly: true}
      volumes:
        - name: archiver
          secret: {secretName: taskwire-archiver, optional: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: taskwire-archiver
  labels: {app.kubernetes.io/component: archiver}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: archiver}
---
apiVersion: v1
kind: Service
metadata:
  name: taskwire
  labels: {app.kubernetes.io/component: archiver}
spec:
  selector: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: archiver}
  ports:
    - {name: http, port: 8470, targetPort: http}
