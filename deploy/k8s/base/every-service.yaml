# What the three Deployments share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
spec:
  replicas: 2
  # A pod is ready once it has caught up with the stream, so a leader leaves only when another can take over.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: 5
  template:
    spec:
      # Service links would add variables that start with TASKWIRE_, which could be mistaken for settings.
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: taskwire}}
          matchLabelKeys: [pod-template-hash] # Count only the pods of the same Deployment and revision.
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: taskwire}}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: taskwire
          image: taskwire:dev
          env:
            - {name: TASKWIRE_CONFIG, value: /etc/taskwire/settings/taskwire.yaml}
            - {name: TASKWIRE_LISTEN, value: ":8470"}
            - name: TASKWIRE_NATS_URL
              valueFrom: {secretKeyRef: {name: taskwire, key: nats-url}}
            - name: GOMEMLIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
          ports:
            - {name: http, containerPort: 8470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # This does not use /readyz, which fails while NATS is down. A restart would not help then, and
          # would drop the events that the watcher has buffered.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/taskwire/settings, readOnly: true}
            - {name: nats, mountPath: /etc/taskwire/nats, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: taskwire-settings}
        - name: nats
          secret: {secretName: taskwire-nats, optional: true}
