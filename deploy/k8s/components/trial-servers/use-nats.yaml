apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
spec:
  template:
    spec:
      containers:
        - name: taskwire
          env:
            - name: NATS_PASSWORD
              valueFrom: {secretKeyRef: {name: taskwire, key: nats-password}}
            - name: TASKWIRE_NATS_URL
              value: nats://taskwire:$(NATS_PASSWORD)@taskwire-nats:4222
              valueFrom: null
            - {name: TASKWIRE_RETENTION_BYTES, value: "4294967296"} # This must fit in nats.conf's max_file_store.
