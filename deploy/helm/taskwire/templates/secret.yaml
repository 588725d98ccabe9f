{{- /* The token and the passwords for which the values name no Secret. */}}
{{- $values := .Values }}
{{- $needsToken := and (include "taskwire.hasToken" $) (not $values.api.tokenSecret.name) }}
{{- $needsNATS := and (include "taskwire.hasTrialNATS" $) (not $values.nats.trial.passwordSecret.name) }}
{{- $needsPostgres := and (include "taskwire.hasTrialPostgres" $) (not $values.postgres.trial.passwordSecret.name) }}

{{- if or $needsToken $needsNATS $needsPostgres }}
{{- $name := include "taskwire.generatedSecretName" $ }}
{{- $existing := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}

{{- if and $needsPostgres (not $existing) }}
  {{- $claim := printf "data-%s-postgres-0" (include "taskwire.fullname" $) }}
  {{- if lookup "v1" "PersistentVolumeClaim" .Release.Namespace $claim }}
    {{- $problem := printf "the volume %s has a database whose password is not in the Secret %s" $claim $name }}
    {{- $fix := "name its Secret in postgres.trial.passwordSecret, or delete that claim to start anew" }}
    {{- fail (printf "%s: %s" $problem $fix) }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "taskwire.metadata" (dict "root" $ "suffix" "generated") | nindent 2 }}
  {{- if $needsPostgres }}
  annotations:
    # Postgres's volume outlives the release, and a later install needs its password.
    helm.sh/resource-policy: keep
  {{- end }}
# `helm template` cannot look up the existing Secret, and so makes up new values each time. The API server then refuses
# them, which is better than losing the database's password. So the Secret has all three keys from the start.
immutable: true
data:
  {{- range $key := list "api-token" "nats-password" "postgres-password" }}
  {{ $key }}: {{ get $existing $key | default (randAlphaNum 32 | b64enc) | quote }}
  {{- end }}
{{- end }}
