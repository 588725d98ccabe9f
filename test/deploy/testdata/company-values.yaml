# Values that use most of the chart, as a company with its own servers and its own sign-on would.
image: {repository: registry.example.com/taskwire, tag: 20261225}
imagePullSecrets: [{name: registry}]
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Equal, value: system, effect: NoSchedule}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
podLabels: {team: platform}
podAnnotations: {example.com/owner: platform}

nats:
  urlSecret: {name: servers}
postgres:
  urlSecret: {name: servers}
api:
  tokenSecret: {name: servers}
  tokens:
    - {name: other-team, sha256: 0f3c6e1b5a7d49e2b8c4f1a09d6e3b7c2a5f8e1d4c7b0a3f6e9d2c5b8a1f4e7d, namespaces: [other]}
  groups:
    - {name: research, namespaces: [research]}
    - {name: admins}

settings:
  base-path: /tools/taskwire
  api-proxy-header: X-Forwarded-User
  api-proxy-groups-header: X-Forwarded-Groups
  api-proxy-addresses: [127.0.0.1]
  namespaces: [research]
  services: true
  retention-bytes: 1073741824
  remind-every: 0
  keep-tasks: 730d
  accelerators:
    - {resources: [example.com/accel-*], unitsPerDevice: 4}
  signatures:
    - {name: bad_shard, match: 'corrupt shard (\d+)', summary: shard $1 is corrupt, fault: user}
  workloads:
    - kinds: [Sweep.example.com]
      states:
        - {is: succeeded, when: {status.done: true}}
      replicas: [{each: spec.pools.*, count: [size]}]

rules:
  sinks:
    - {name: chat, type: webhook, url: {env: TASKWIRE_WEBHOOK_URL}, template: '{"link": {{json .Link}}}'}
  routes:
    - {name: everything, sinks: [chat]}
  rules:
    - name: notebook-out-of-memory
      on: [pod.restarted]
      match: task.type == "jupyter" && cause.code == "oom_killed"

prices:
  currency: EUR
  gpuHour: {default: 2, NVIDIA-H100-80GB-HBM3: 5}
  cpuHour: 0.03

archiver:
  filesSecret: postgres-certificates
  env: [{name: PGAPPNAME, value: taskwire}]
  sidecars:
    - name: proxy
      image: proxy:1
      ports: [{name: proxy, containerPort: 4180}]
      resources: {limits: {cpu: 0.5, memory: 64Mi}}
notifier: {replicas: 3, envSecret: sinks}
rbac:
  extraRules: [{apiGroups: [example.com], resources: [sweeps], verbs: [get, list, watch]}]

service: {port: 80, targetPort: proxy}
ingress: {enabled: true, host: tools.example.com, className: nginx, tlsSecret: tools-tls}
networkPolicies: {enabled: true, scrapers: []}
monitoring:
  podMonitor: {enabled: true, labels: {release: prometheus}}
  alertRules: {enabled: true, labels: {release: prometheus}}
  dashboards: {enabled: true}
