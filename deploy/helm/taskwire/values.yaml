# With these defaults the chart installs a trial: the three services, one NATS server and one Postgres.
# docs/deploy.md has the values for production.

image:
  repository: taskwire
  tag: "" # By default the chart's appVersion.
  digest: "" # Like sha256:0f3c…, in place of the tag.
  pullPolicy: IfNotPresent

# The settings of all three services, with the flags' names as keys: see docs/settings.md. They include the tables
# workloads, signatures and accelerators. The chart itself sets the servers' URLs, the token, the Lease and the files.
settings:
  cluster: default

# Sinks, routes and rules: see docs/rules.md. You may also give the file's text, with --set-file rules=rules.yaml.
rules: {}

# What a GPU-hour and a CPU-hour cost: see docs/usage.md. This may be a file's text too.
prices: {}

# Watch only the release's namespace, and create nothing cluster-wide. There are then no node events.
singleNamespace: false

# Install only a watcher, for a further cluster. It needs nats.urlSecret, and a settings.cluster of its own.
watcherOnly: false

nats:
  # The Secret with the URL of your own NATS. If it has no name, the chart runs the trial server.
  urlSecret: {name: "", key: nats-url}
  # A Secret whose keys become files in /etc/taskwire/nats, for settings such as nats-creds and nats-ca.
  filesSecret: ""
  # One server, with no standby and no TLS. It stores at most 8 GiB, whatever the size of its volume.
  trial:
    # The password must be letters and digits. If the Secret has no name, the chart generates one.
    passwordSecret: {name: "", key: nats-password}
    image: nats:2.15-alpine
    storage: 10Gi
    storageClass: "" # By default the cluster's own default.
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}

postgres:
  # The Secret with the URL of your own database. If it has no name, the chart runs the trial server.
  urlSecret: {name: "", key: database-url}
  # One server, with no standby, no TLS and no backup.
  trial:
    # Postgres reads the password only when it first fills its volume. If the Secret has no name, the chart
    # generates one.
    passwordSecret: {name: "", key: postgres-password}
    image: postgres:17
    storage: 10Gi
    storageClass: ""
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}

# Who may read the API and the page: see docs/access.md. A proxy's headers are under settings.
api:
  # The Secret with a token that reads everything. If it has no name, the chart generates one.
  tokenSecret: {name: "", key: api-token}
  # More tokens, each with its digest and never its secret, like {name: ml, sha256: 0f3c…, namespaces: [ml]}.
  tokens: []
  # What the members of the proxy's groups may read, like {name: ml, namespaces: [ml]}.
  groups: []

# Each service has these keys:
#   envSecret    a Secret whose keys become variables, such as those for {env: NAME} in the rules
#   filesSecret  a Secret whose keys become files in /etc/taskwire/SERVICE, such as Postgres's certificates
#   env          more variables, as in a container
#   sidecars     more containers, such as an authenticating proxy
watcher:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  envSecret: ""
  filesSecret: ""
  env: []
  sidecars: []

archiver:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  envSecret: ""
  filesSecret: ""
  env: []
  sidecars: []

notifier:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  envSecret: ""
  filesSecret: ""
  env: []
  sidecars: []

rbac:
  # More that the watcher may read, such as your own workloads:
  #   - {apiGroups: [example.com], resources: [experiments], verbs: [get, list, watch]}
  extraRules: []

# The archiver's Service, for the API and the page.
service:
  type: ClusterIP
  port: 8470
  # Name a sidecar's port here to send all requests through it.
  targetPort: http
  annotations: {}

# The Ingress serves the page under settings.base-path. Alerts link to it, unless settings.web-url is set.
ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  tls: true # Turn it off if the host is served over plain HTTP.
  tlsSecret: "" # By default the ingress controller's own certificate.

# The first two need the Prometheus Operator, and the third is for Grafana's sidecar. Give each the labels by which
# it is selected. The rules and the dashboards cover all the releases that a Prometheus scrapes, so one is enough.
monitoring:
  podMonitor: {enabled: false, labels: {}}
  alertRules: {enabled: false, labels: {}}
  dashboards:
    enabled: false
    labels: {grafana_dashboard: "1"}

# These close the pods to all but the peers below. The services' outgoing traffic stays open.
networkPolicies:
  enabled: false
  # Who may reach the API and the trial NATS. An ingress controller must be among them.
  clients:
    - namespaceSelector: {matchLabels: {taskwire.io/client: "true"}}
  # Who may reach every service's port, which has its metrics.
  scrapers:
    - namespaceSelector: {matchLabels: {taskwire.io/metrics: "true"}}

# These apply to every pod.
imagePullSecrets: []
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# What the objects' names start with. By default it is RELEASE-taskwire, or taskwire for a release of that name.
fullnameOverride: ""
