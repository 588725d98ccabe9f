{{/* What follows from the values. A template that answers yes or no prints "true" or nothing. */}}

{{- define "taskwire.hasTrialNATS" -}}
{{ if not .Values.nats.urlSecret.name }}true{{ end }}
{{- end }}

{{- define "taskwire.hasTrialPostgres" -}}
{{ if not (or .Values.watcherOnly .Values.postgres.urlSecret.name) }}true{{ end }}
{{- end }}

{{/* The archiver refuses to have a token and to let everyone in as well. */}}
{{- define "taskwire.hasToken" -}}
{{ if not (or .Values.watcherOnly (get .Values.settings "api-allow-anonymous")) }}true{{ end }}
{{- end }}

{{- define "taskwire.hasIngress" -}}
{{ if and .Values.ingress.enabled (not .Values.watcherOnly) }}true{{ end }}
{{- end }}

{{/* The path of the page, with no slash at its end. It is empty at the root. */}}
{{- define "taskwire.basePath" -}}
{{ get .Values.settings "base-path" | trimSuffix "/" }}
{{- end }}

{{/* The address of the page behind the Ingress. */}}
{{- define "taskwire.ingressURL" -}}
{{ .Values.ingress.tls | ternary "https" "http" }}://{{ .Values.ingress.host }}{{ include "taskwire.basePath" . }}
{{- end }}

{{/*
A reference to a key of the user's Secret or, if that has no name, of the generated one.
It takes (list $ SECRET GENERATED_KEY).
*/}}
{{- define "taskwire.secretKeyRef" -}}
{{- $root := index . 0 -}}
{{- $secret := index . 1 -}}
{{- $generated := dict "name" (include "taskwire.generatedSecretName" $root) "key" (index . 2) -}}
{{ dict "secretKeyRef" (empty $secret.name | ternary $generated $secret) | toJson }}
{{- end }}

{{- define "taskwire.generatedSecretName" -}}
{{ include "taskwire.fullname" . }}-generated
{{- end }}
