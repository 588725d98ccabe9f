{{- if include "taskwire.hasIngress" $ }}
{{- $ingress := .Values.ingress }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "taskwire.metadata" (dict "root" $ "component" "archiver" "suffix" "") | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if $ingress.tls }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          # The archiver expects the prefix, so the path needs no rewriting.
          - path: {{ include "taskwire.basePath" $ | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "taskwire.fullname" $ | quote }}
                port: {name: http}
{{- end }}
