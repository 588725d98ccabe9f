{{/* The parts of a service's container that depend on the values. */}}

{{- define "taskwire.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
  {{- $image.repository }}@{{ $image.digest -}}
{{- else -}}
  {{- /* A tag such as 20261225 is a number, which Helm would print with an exponent. */ -}}
  {{- $image.repository }}:{{ $image.tag | default .Chart.AppVersion | toJson | trimAll "\"" -}}
{{- end -}}
{{- end }}

{{- define "taskwire.commonEnv" -}}
- {name: TASKWIRE_CONFIG, value: /etc/taskwire/settings/taskwire.yaml}
- {name: TASKWIRE_LISTEN, value: ":8470"}
- name: GOMEMLIMIT
  valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
{{- if include "taskwire.hasTrialNATS" . }}
- name: NATS_PASSWORD
  valueFrom: {{ include "taskwire.secretKeyRef" (list . .Values.nats.trial.passwordSecret "nats-password") }}
- name: TASKWIRE_NATS_URL
  value: nats://taskwire:$(NATS_PASSWORD)@{{ include "taskwire.fullname" . }}-nats:4222
{{- if not (hasKey .Values.settings "retention-bytes") }}
- {name: TASKWIRE_RETENTION_BYTES, value: "4294967296"} # This must fit in nats.conf's max_file_store.
{{- end }}
{{- else }}
- name: TASKWIRE_NATS_URL
  valueFrom: {secretKeyRef: {{ toJson .Values.nats.urlSecret }}}
{{- end }}
{{- end }}

{{- define "taskwire.watcherEnv" -}}
- {name: TASKWIRE_LEASE_NAME, value: {{ include "taskwire.fullname" . }}-watcher}
{{- if .Values.singleNamespace }}
- name: TASKWIRE_NAMESPACES
  valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
{{- end }}
{{- end }}

{{- define "taskwire.archiverEnv" -}}
{{- if include "taskwire.hasTrialPostgres" . -}}
- name: PGPASSWORD
  valueFrom: {{ include "taskwire.secretKeyRef" (list . .Values.postgres.trial.passwordSecret "postgres-password") }}
- name: TASKWIRE_DATABASE_URL
  value: postgres://taskwire@{{ include "taskwire.fullname" . }}-postgres/taskwire
{{- else -}}
- name: TASKWIRE_DATABASE_URL
  valueFrom: {secretKeyRef: {{ toJson .Values.postgres.urlSecret }}}
{{- end }}
{{- if include "taskwire.hasToken" . }}
- name: TASKWIRE_API_TOKEN
  valueFrom: {{ include "taskwire.secretKeyRef" (list . .Values.api.tokenSecret "api-token") }}
{{- end }}
{{- if include "taskwire.tokensFile" . }}
- {name: TASKWIRE_API_TOKENS_FILE, value: /etc/taskwire/tokens/tokens.yaml}
{{- end }}
{{- if include "taskwire.pricesFile" . }}
- {name: TASKWIRE_PRICES, value: /etc/taskwire/prices/prices.yaml}
{{- end }}
{{- end }}

{{- define "taskwire.notifierEnv" -}}
- {name: TASKWIRE_RULES, value: /etc/taskwire/rules/rules.yaml}
{{- end }}
