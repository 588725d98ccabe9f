{{- /* Only the watcher has a ServiceAccount. It reads no Secret, and writes nothing but its own Lease. */}}
{{- $watcher := printf "%s-watcher" (include "taskwire.fullname" $) }}
{{- $subject := dict "kind" "ServiceAccount" "name" $watcher "namespace" .Release.Namespace }}
{{- $metadata := include "taskwire.metadata" (dict "root" $ "component" "watcher") }}
{{- $leaseMetadata := include "taskwire.metadata" (dict "root" $ "component" "watcher" "suffix" "watcher-lease") }}

{{- /* What the watcher may read comes from the roles of deploy/k8s. */}}
{{- $rulesByRole := dict }}
{{- range $document := .Files.Get "generated/rbac.yaml" | splitList "\n---\n" }}
  {{- $object := fromYaml $document }}
  {{- $_ := set $rulesByRole $object.metadata.name $object.rules }}
{{- end }}
{{- $rules := concat (get $rulesByRole "taskwire-watcher-workloads") (.Values.rbac.extraRules | default list) }}
{{- if not .Values.singleNamespace }}
  {{- $rules = concat $rules (get $rulesByRole "taskwire-watcher-nodes") }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata | nindent 2 }}
---
# The Lease is created here and not by the watcher, because RBAC cannot limit "create" to one name.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $leaseMetadata | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $watcher }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $leaseMetadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $watcher }}-lease}
subjects: [{{ toJson $subject }}]

{{- $roleKind := .Values.singleNamespace | ternary "Role" "ClusterRole" }}
{{- $roleName := $watcher }}
{{- if not .Values.singleNamespace }}
  {{- $roleName = include "taskwire.clusterWideName" $ }}
  {{- $metadata = dict "name" $roleName "labels" (fromYaml $metadata).labels | toYaml }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $roleKind }}
metadata: {{- $metadata | nindent 2 }}
rules:
  {{- range $rules }}
  - {{ toJson . }}
  {{- end }}
  {{- if .Values.settings.services }}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $roleKind }}Binding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $roleKind }}, name: {{ quote $roleName }}}
subjects: [{{ toJson $subject }}]

{{- if not .Values.singleNamespace }}
{{- $aggregateName := printf "%s:aggregate" $roleName }}
---
# This role aggregates every ClusterRole that has the label below, so that others can grant their own kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $aggregateName }}
  labels: {{- include "taskwire.labels" $ | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {taskwire.io/aggregate-to-watcher: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $aggregateName }}
  labels: {{- include "taskwire.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $aggregateName }}}
subjects: [{{ toJson $subject }}]
{{- end }}
