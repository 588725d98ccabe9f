{{/* The text of each file that the services read. A file that is not needed has none. */}}

{{- define "taskwire.settingsFile" -}}
{{- $settings := deepCopy .Values.settings -}}
{{- if and (include "taskwire.hasIngress" .) (not (hasKey $settings "web-url")) -}}
  {{- $_ := set $settings "web-url" (include "taskwire.ingressURL" .) -}}
{{- end -}}
{{ toYaml $settings }}
{{- end }}

{{- define "taskwire.rulesFile" -}}
{{- if not .Values.rules -}}
  sinks: []
{{- else if kindIs "string" .Values.rules -}}
  {{- .Values.rules -}}
{{- else -}}
  {{- $file := deepCopy .Values.rules -}}
  {{- /* Helm reads YAML 1.1, in which a rule's key "on" is a word for true. */ -}}
  {{- range $rule := $file.rules -}}
    {{- if hasKey $rule "true" -}}
      {{- $_ := set $rule "on" (get $rule "true") -}}
      {{- $_ := unset $rule "true" -}}
    {{- end -}}
  {{- end -}}
  {{- toYaml $file -}}
{{- end -}}
{{- end }}

{{- define "taskwire.pricesFile" -}}
{{- with .Values.prices -}}
  {{- kindIs "string" . | ternary . (toYaml .) -}}
{{- end -}}
{{- end }}

{{- define "taskwire.tokensFile" -}}
{{- $api := .Values.api -}}
{{- if or $api.tokens $api.groups -}}
  {{- $file := dict "tokens" ($api.tokens | default list) -}}
  {{- with $api.groups }}{{ $_ := set $file "groups" . }}{{ end -}}
  {{- toYaml $file -}}
{{- end -}}
{{- end }}

{{/*
The files of one service, as a map from each one's name to its text. It takes (list $ SERVICE).
The file NAME is kept in a ConfigMap of its own, and mounted in /etc/taskwire/NAME.
*/}}
{{- define "taskwire.filesOf" -}}
{{- $root := first . -}}
{{- $ownFiles := dict "watcher" (list) "archiver" (list "prices" "tokens") "notifier" (list "rules") -}}
{{- $files := dict -}}
{{- range $name := append (get $ownFiles (last .)) "settings" -}}
  {{- with include (printf "taskwire.%sFile" $name) $root }}{{ $_ := set $files $name . }}{{ end -}}
{{- end -}}
{{ toJson $files }}
{{- end }}
