apiVersion: apps/v1
kind: Deployment
metadata:
  name: taskwire-watcher
spec:
  template:
    spec:
      containers:
        - name: taskwire
          env:
            - name: TASKWIRE_NAMESPACES
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
