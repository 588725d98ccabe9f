{{- /* The services' files. Their text is in _files.tpl. It is quoted, so that a user's own file stays as it is. */}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "taskwire.metadata" (dict "root" $ "suffix" "settings") | nindent 2 }}
data:
  taskwire.yaml: {{ include "taskwire.settingsFile" $ | toJson }}

{{- if not .Values.watcherOnly }}
{{- range $name, $service := dict "rules" "notifier" "prices" "archiver" "tokens" "archiver" }}
{{- with include (printf "taskwire.%sFile" $name) $ }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "taskwire.metadata" (dict "root" $ "component" $service "suffix" $name) | nindent 2 }}
data:
  {{ $name }}.yaml: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}
