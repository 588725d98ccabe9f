{{/* What the trial's NATS and Postgres share. */}}

{{/* A server's claim, from its "trial" values. */}}
{{- define "taskwire.volumeClaimTemplate" -}}
- metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: {{ toJson .storage }}}}
    {{- with .storageClass }}
    storageClassName: {{ quote . }}
    {{- end }}
{{- end }}

{{/* The security context of a server's pod, from the id of its user. */}}
{{- define "taskwire.serverSecurityContext" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
fsGroupChangePolicy: OnRootMismatch
seccompProfile: {type: RuntimeDefault}
{{- end }}
