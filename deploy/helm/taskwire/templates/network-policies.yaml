{{- /* A rule with no peers would admit everyone, so an empty list of peers gives no rule. */}}
{{- $policies := .Values.networkPolicies }}
{{- if $policies.enabled }}
# Each service serves its metrics on port 8470.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "taskwire.metadata" (dict "root" $) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "taskwire.releaseSelector" $ | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $policies.scrapers }}
  ingress:
    - ports: [{port: 8470}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}

{{- if and $policies.clients (not .Values.watcherOnly) }}
{{- $port := .Values.service.targetPort | toString }}
---
# Clients reach only the port to which the Service sends them, so they cannot get around a proxy in a sidecar.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "taskwire.metadata" (dict "root" $ "suffix" "archiver") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "taskwire.selector" (list $ "archiver") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ eq $port "http" | ternary "8470" $port }}}]
      from: {{- toYaml $policies.clients | nindent 8 }}
{{- end }}

{{- /* Neither of the trial's servers opens connections, so their policies deny all egress. */}}
{{- if include "taskwire.hasTrialNATS" $ }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "taskwire.metadata" (dict "root" $ "suffix" "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "taskwire.selector" (list $ "nats") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchLabels: {{- include "taskwire.releaseSelector" $ | nindent 14 }}
        {{- with $policies.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

{{- if include "taskwire.hasTrialPostgres" $ }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "taskwire.metadata" (dict "root" $ "suffix" "postgres") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "taskwire.selector" (list $ "postgres") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 5432}]
      from:
        - podSelector:
            matchLabels: {{- include "taskwire.selector" (list $ "archiver") | nindent 14 }}
{{- end }}
{{- end }}
