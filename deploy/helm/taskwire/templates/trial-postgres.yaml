{{- if include "taskwire.hasTrialPostgres" $ }}
{{- $trial := .Values.postgres.trial }}
{{- $metadata := include "taskwire.metadata" (dict "root" $ "component" "postgres") }}
{{- $selector := include "taskwire.selector" (list $ "postgres") }}
apiVersion: v1
kind: Service
metadata: {{- $metadata | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- $metadata | nindent 2 }}
spec:
  serviceName: {{ include "taskwire.fullname" $ }}-postgres
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  volumeClaimTemplates: {{- include "taskwire.volumeClaimTemplate" $trial | nindent 4 }}
  template:
    metadata: {{- include "taskwire.podMetadata" (list $ "postgres" dict) | nindent 6 }}
    spec:
      {{- include "taskwire.commonPodSpec" $ | nindent 6 }}
      automountServiceAccountToken: false
      securityContext: {{- include "taskwire.serverSecurityContext" 999 | nindent 8 }}
      containers:
        - name: postgres
          image: {{ quote $trial.image }}
          env:
            - {name: POSTGRES_USER, value: taskwire}
            - name: POSTGRES_PASSWORD
              valueFrom: {{ include "taskwire.secretKeyRef" (list $ $trial.passwordSecret "postgres-password") }}
            # Postgres must own its data directory, and the volume's top directory belongs to root.
            - {name: PGDATA, value: /var/lib/postgresql/data/17}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --username, taskwire]}
            timeoutSeconds: 5
          resources: {{- toYaml $trial.resources | nindent 12 }}
          securityContext: {{- include "taskwire.containerSecurityContext" $ | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
{{- end }}
