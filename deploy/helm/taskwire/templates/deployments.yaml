{{- /* Each service has a Deployment and a disruption budget. */}}
{{- $fullname := include "taskwire.fullname" $ }}
{{- range $service := .Values.watcherOnly | ternary (list "watcher") (list "watcher" "archiver" "notifier") }}
{{- $values := get $.Values $service }}
{{- $selector := include "taskwire.selector" (list $ $service) }}
{{- $files := include "taskwire.filesOf" (list $ $service) | fromJson }}

{{- /* Each volume is mounted in /etc/taskwire, under its name. */}}
{{- $volumes := list }}
{{- range $name, $_ := $files }}
  {{- $volumes = append $volumes (dict "name" $name "configMap" (dict "name" (printf "%s-%s" $fullname $name))) }}
{{- end }}
{{- range $name, $secret := dict "nats" $.Values.nats.filesSecret $service $values.filesSecret }}
  {{- if $secret }}
    {{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" $secret)) }}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "taskwire.metadata" (dict "root" $ "component" $service) | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  # A pod is ready once it has caught up with the stream, so a leader leaves only when another can take over.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: 5
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata: {{- include "taskwire.podMetadata" (list $ $service $files) | nindent 6 }}
    spec:
      {{- include "taskwire.commonPodSpec" $ | nindent 6 }}
      {{- if eq $service "watcher" }}
      serviceAccountName: {{ $fullname }}-watcher
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        {{- range $topologyKey := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ $topologyKey }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "taskwire.releaseSelector" $ | nindent 14 }}
          matchLabelKeys: [pod-template-hash] # Count only the pods of the same Deployment and revision.
        {{- end }}
      containers:
        - name: taskwire
          image: {{ include "taskwire.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [{{ $service }}]
          env:
            {{- include "taskwire.commonEnv" $ | nindent 12 }}
            {{- include (printf "taskwire.%sEnv" $service) $ | nindent 12 }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with $values.envSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # This does not use /readyz, which fails while NATS is down. A restart would not help then, and
          # would drop the events that the watcher has buffered.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if eq $service "archiver" }}
          lifecycle:
            # Keep serving until the Service has stopped sending requests to this pod.
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext: {{- include "taskwire.containerSecurityContext" $ | nindent 12 }}
          volumeMounts:
            {{- range $volumes }}
            - {name: {{ .name }}, mountPath: /etc/taskwire/{{ .name }}, readOnly: true}
            {{- end }}
        {{- with $values.sidecars }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes: {{- toYaml $volumes | nindent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "taskwire.metadata" (dict "root" $ "component" $service) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
