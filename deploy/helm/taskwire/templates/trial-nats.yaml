{{- if include "taskwire.hasTrialNATS" $ }}
{{- $trial := .Values.nats.trial }}
{{- $name := printf "%s-nats" (include "taskwire.fullname" $) }}
{{- $metadata := include "taskwire.metadata" (dict "root" $ "component" "nats") }}
{{- $selector := include "taskwire.selector" (list $ "nats") }}
{{- $files := (.Files.Glob "generated/nats.conf").AsConfig }}
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data: {{- $files | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- $metadata | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: nats, port: 4222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- $metadata | nindent 2 }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  volumeClaimTemplates: {{- include "taskwire.volumeClaimTemplate" $trial | nindent 4 }}
  template:
    metadata: {{- include "taskwire.podMetadata" (list $ "nats" $files) | nindent 6 }}
    spec:
      {{- include "taskwire.commonPodSpec" $ | nindent 6 }}
      automountServiceAccountToken: false
      securityContext: {{- include "taskwire.serverSecurityContext" 1000 | nindent 8 }}
      containers:
        - name: nats
          image: {{ quote $trial.image }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          env:
            - {name: GOMEMLIMIT, value: 400MiB}
            - name: PASSWORD
              valueFrom: {{ include "taskwire.secretKeyRef" (list $ $trial.passwordSecret "nats-password") }}
            # NATS parses a variable's value. Without quotes, it would read a password like 1abc as a number.
            - {name: QUOTED_PASSWORD, value: '"$(PASSWORD)"'}
          ports:
            - {name: nats, containerPort: 4222}
            - {name: monitor, containerPort: 8222}
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{- toYaml $trial.resources | nindent 12 }}
          securityContext: {{- include "taskwire.containerSecurityContext" $ | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/nats, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
{{- end }}
