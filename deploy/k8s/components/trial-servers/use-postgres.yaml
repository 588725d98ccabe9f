apiVersion: apps/v1
kind: Deployment
metadata:
  name: taskwire-archiver
spec:
  template:
    spec:
      containers:
        - name: taskwire
          env:
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: taskwire, key: postgres-password}}
            - name: TASKWIRE_DATABASE_URL
              value: postgres://taskwire@taskwire-postgres/taskwire
              valueFrom: null
