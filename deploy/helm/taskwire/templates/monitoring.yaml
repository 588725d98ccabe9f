{{- /* What these objects say comes from the components of deploy/k8s. */}}
{{- $monitoring := .Values.monitoring }}

{{- if $monitoring.podMonitor.enabled }}
{{- $podMonitor := .Files.Get "generated/pod-monitor.yaml" | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "taskwire.metadata" (dict "root" $ "labels" $monitoring.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "taskwire.releaseSelector" $ | nindent 6 }}
  {{- omit $podMonitor.spec "selector" | toYaml | nindent 2 }}
{{- end }}

{{- if $monitoring.alertRules.enabled }}
{{- $prometheusRule := .Files.Get "generated/alert-rules.yaml" | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "taskwire.metadata" (dict "root" $ "labels" $monitoring.alertRules.labels) | nindent 2 }}
spec: {{- toYaml $prometheusRule.spec | nindent 2 }}
{{- end }}

{{- if $monitoring.dashboards.enabled }}
{{- $labels := $monitoring.dashboards.labels }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "taskwire.metadata" (dict "root" $ "suffix" "dashboard" "labels" $labels) | nindent 2 }}
data: {{- (.Files.Glob "generated/dashboards/*").AsConfig | nindent 2 }}
{{- end }}
