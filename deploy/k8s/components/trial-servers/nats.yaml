apiVersion: v1
kind: Service
metadata:
  name: taskwire-nats
  labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: nats}
spec:
  selector: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: nats}
  ports:
    - {name: nats, port: 4222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: taskwire-nats
  labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: nats}
spec:
  serviceName: taskwire-nats
  selector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: nats}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: nats}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nats
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          image: nats:2.15-alpine
          command: [nats-server, --config, /etc/nats/nats.conf]
          env:
            - {name: GOMEMLIMIT, value: 400MiB}
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: taskwire, key: nats-password}}
            # NATS parses a variable's value. Without quotes, it would read a password like 1abc as a number.
            - {name: QUOTED_PASSWORD, value: '"$(PASSWORD)"'}
          ports:
            - {name: nats, containerPort: 4222}
            - {name: monitor, containerPort: 8222}
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/nats, readOnly: true}
      volumes:
        - name: config
          configMap: {name: taskwire-nats}
