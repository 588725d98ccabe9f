{{/* What every pod has, the trial servers' too. */}}

{{/*
A pod's labels and annotations. It takes (list $ COMPONENT FILES). The checksum of the files is there so that a change
to one replaces the pods.
*/}}
{{- define "taskwire.podMetadata" -}}
{{- $root := index . 0 -}}
{{- $selector := include "taskwire.selector" (list $root (index . 1)) | fromYaml -}}
{{- $checksum := dict "checksum/files" (index . 2 | toJson | sha256sum) -}}
labels: {{- merge $selector ($root.Values.podLabels | default dict) | toYaml | nindent 2 }}
annotations: {{- merge $checksum ($root.Values.podAnnotations | default dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "taskwire.commonPodSpec" -}}
# Service links would add variables that start with TASKWIRE_, which could be mistaken for settings.
enableServiceLinks: false
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "taskwire.containerSecurityContext" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
