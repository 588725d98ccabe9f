{{/*
What the name of each object in the namespace starts with. No two releases get the same one.

A release's name may have dots and start with a digit, but a Service's may not. A StatefulSet's name may have only 52
characters, which leaves 43 before "-postgres". A name that does not fit is made to, and a hash keeps it unique.
*/}}
{{- define "taskwire.fullname" -}}
{{- $release := .Release.Name -}}
{{- if .Values.fullnameOverride -}}
  {{- .Values.fullnameOverride -}}
{{- else if eq $release "taskwire" -}}
  taskwire
{{- else if regexMatch "^[a-z][-a-z0-9]{0,33}$" $release -}}
  {{- $release }}-taskwire
{{- else -}}
  {{- $fitted := printf "taskwire-%s" $release | replace "." "-" | trunc 34 | trimAll "-" -}}
  {{- $fitted }}-{{ sha256sum $release | trunc 8 -}}
{{- end -}}
{{- end }}

{{/* The name of a cluster-wide object. It has the namespace, since two namespaces may hold releases of one name. */}}
{{- define "taskwire.clusterWideName" -}}
{{ include "taskwire.fullname" . }}-watcher:{{ .Release.Namespace }}
{{- end }}

{{/* The labels that select all of this release's pods. */}}
{{- define "taskwire.releaseSelector" -}}
app.kubernetes.io/name: taskwire
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels that select one component's pods. It takes (list $ COMPONENT). */}}
{{- define "taskwire.selector" -}}
{{ include "taskwire.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The labels of every object. */}}
{{- define "taskwire.labels" -}}
{{ include "taskwire.releaseSelector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/*
An object's name, namespace and labels. It takes a dict with "root", which is $, and optionally:
  component  the component's label, and the end of the name
  suffix     another end for the name, which may be empty
  labels     more labels
*/}}
{{- define "taskwire.metadata" -}}
{{- $suffix := ternary .suffix .component (hasKey . "suffix") -}}
{{- $labels := include "taskwire.labels" .root | fromYaml -}}
{{- with .component }}{{ $_ := set $labels "app.kubernetes.io/component" . }}{{ end -}}
name: {{ list (include "taskwire.fullname" .root) $suffix | compact | join "-" | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels: {{- merge $labels (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}
