apiVersion: v1
kind: Service
metadata:
  name: taskwire-postgres
  labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: postgres}
spec:
  selector: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: postgres}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: taskwire-postgres
  labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: postgres}
spec:
  serviceName: taskwire-postgres
  selector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: postgres}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: postgres}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: taskwire}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: taskwire, key: postgres-password}}
            # Postgres must own its data directory, and the volume's top directory belongs to root.
            - {name: PGDATA, value: /var/lib/postgresql/data/17}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --username, taskwire]}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
