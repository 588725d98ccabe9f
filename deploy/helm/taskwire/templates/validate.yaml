{{- /* This makes no object. It refuses the mistakes that values.schema.json cannot see, or cannot explain. */}}
{{- $values := .Values }}
{{- $settings := .Values.settings }}

{{- if $values.watcherOnly }}
  {{- if not $values.nats.urlSecret.name }}
    {{- fail "watcherOnly needs nats.urlSecret.name: name the Secret with the URL of the main installation's NATS" }}
  {{- end }}
  {{- if eq ($settings.cluster | default "default") "default" }}
    {{- fail "watcherOnly needs settings.cluster: give this cluster a name of its own, like staging" }}
  {{- end }}
{{- end }}

{{- if and $settings.cluster (not (regexMatch "^[-a-z0-9,]+$" $settings.cluster)) }}
  {{- fail "settings.cluster is not a valid name: use lower-case letters, digits and hyphens" }}
{{- end }}

{{- if and $values.singleNamespace $settings.namespaces }}
  {{- fail "singleNamespace watches only the release's namespace: remove it, or remove settings.namespaces" }}
{{- end }}

{{- $trialNATSBytes := 8589934592 }}
{{- if and (include "taskwire.hasTrialNATS" $) (ge (get $settings "retention-bytes" | int64) $trialNATSBytes) }}
  {{- fail "settings.retention-bytes must be under 8 GiB to fit in the trial NATS: lower it, or set nats.urlSecret" }}
{{- end }}

{{- $basePath := include "taskwire.basePath" $ }}
{{- $isPath := and (regexMatch "^(/[-._~A-Za-z0-9]+)+$" $basePath) (eq $basePath (clean $basePath)) }}
{{- if and $basePath (not $isPath) }}
  {{- fail "settings.base-path is not a path: write it like /tools/taskwire" }}
{{- end }}

{{- if and $values.ingress.enabled (not (regexMatch "^[a-z0-9][-a-z0-9.]*$" ($values.ingress.host | default ""))) }}
  {{- fail "ingress.host must be a host's name alone, like tools.example.com: a path belongs in settings.base-path" }}
{{- end }}

{{- $proxyHeader := get $settings "api-proxy-header" }}
{{- $groupsHeader := get $settings "api-proxy-groups-header" }}
{{- $tokensFile := get $settings "api-tokens-file" }}
{{- $hasTokensInValues := include "taskwire.tokensFile" $ }}
{{- if ne (empty $proxyHeader) (empty (get $settings "api-proxy-addresses")) }}
  {{- fail "settings.api-proxy-header and api-proxy-addresses go together, like X-Forwarded-User and [10.0.4.0/24]" }}
{{- end }}
{{- if and $groupsHeader (not $proxyHeader) }}
  {{- fail "settings.api-proxy-groups-header needs a proxy: set api-proxy-header and api-proxy-addresses too" }}
{{- end }}
{{- if and $groupsHeader (not (or $values.api.groups $tokensFile)) }}
  {{- fail "settings.api-proxy-groups-header needs api.groups: list them like {name: ml, namespaces: [ml]}" }}
{{- end }}
{{- if and $values.api.groups (not $groupsHeader) }}
  {{- fail "api.groups needs settings.api-proxy-groups-header: give the proxy's, like X-Forwarded-Groups" }}
{{- end }}
{{- if and $hasTokensInValues $tokensFile }}
  {{- fail "api.tokens and api.groups take the place of settings.api-tokens-file: remove one or the other" }}
{{- end }}

{{- $hasLogin := or $values.api.tokenSecret.name $hasTokensInValues $tokensFile $proxyHeader }}
{{- if and $hasLogin (get $settings "api-allow-anonymous") }}
  {{- fail "settings.api-allow-anonymous would let anyone read without a token or the proxy: remove one or the other" }}
{{- end }}
