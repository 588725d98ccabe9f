{{- if not .Values.watcherOnly }}
apiVersion: v1
kind: Service
metadata:
  {{- include "taskwire.metadata" (dict "root" $ "component" "archiver" "suffix" "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "taskwire.selector" (list $ "archiver") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: {{ .Values.service.targetPort }}}
{{- end }}
