# The source of taskwire/values.schema.json. After a change, run: go test ./internal/cli -update
#
# That adds the definitions of the settings and of Kubernetes' types, which come from the Go code. It also has every
# object with properties refuse any other key.
$schema: http://json-schema.org/draft-07/schema#
type: object
properties:
  image:
    type: object
    properties:
      repository: {type: string, minLength: 1}
      tag: {type: [string, integer]}
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64})?$"}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}

  settings: {$ref: "#/$defs/settings"}

  rules:
    type: [object, string]
    properties:
      sinks: {type: array, items: {$ref: "#/$defs/sink"}}
      routes: {type: array, items: {$ref: "#/$defs/route"}}
      rules: {type: array, items: {$ref: "#/$defs/rule"}}

  prices:
    type: [object, string]
    properties:
      currency: {type: string}
      gpuHour: {type: [object, number, string], additionalProperties: {$ref: "#/$defs/price"}}
      cpuHour: {$ref: "#/$defs/price"}

  singleNamespace: {type: boolean}
  watcherOnly: {type: boolean}

  nats:
    type: object
    properties:
      urlSecret: {$ref: "#/$defs/secretKey"}
      filesSecret: {$ref: "#/$defs/optionalName"}
      trial: {$ref: "#/$defs/trialServer"}

  postgres:
    type: object
    properties:
      urlSecret: {$ref: "#/$defs/secretKey"}
      trial: {$ref: "#/$defs/trialServer"}

  api:
    type: object
    properties:
      tokenSecret: {$ref: "#/$defs/secretKey"}
      tokens:
        type: array
        items:
          type: object
          required: [name, sha256]
          properties:
            name: {type: string, minLength: 1}
            sha256: {type: string, pattern: "^[0-9a-fA-F]{64}$"}
            namespaces: {$ref: "#/$defs/namespaces"}
      groups:
        type: array
        items:
          type: object
          required: [name]
          properties:
            name: {type: string, minLength: 1}
            namespaces: {$ref: "#/$defs/namespaces"}

  watcher: {$ref: "#/$defs/service"}
  archiver: {$ref: "#/$defs/service"}
  notifier: {$ref: "#/$defs/service"}

  rbac:
    type: object
    properties:
      extraRules: {type: array, items: {$ref: "#/$defs/PolicyRule"}}

  service:
    type: object
    properties:
      type: {enum: [ClusterIP, NodePort, LoadBalancer]}
      port: {type: integer, minimum: 1, maximum: 65535}
      targetPort: {type: [string, integer]}
      annotations: {$ref: "#/$defs/stringMap"}

  ingress:
    type: object
    properties:
      enabled: {type: boolean}
      host: {type: string}
      className: {$ref: "#/$defs/optionalName"}
      annotations: {$ref: "#/$defs/stringMap"}
      tls: {type: boolean}
      tlsSecret: {$ref: "#/$defs/optionalName"}

  monitoring:
    type: object
    properties:
      podMonitor: {$ref: "#/$defs/monitoringObject"}
      alertRules: {$ref: "#/$defs/monitoringObject"}
      dashboards: {$ref: "#/$defs/monitoringObject"}

  networkPolicies:
    type: object
    properties:
      enabled: {type: boolean}
      clients: {type: array, items: {$ref: "#/$defs/NetworkPolicyPeer"}}
      scrapers: {type: array, items: {$ref: "#/$defs/NetworkPolicyPeer"}}

  imagePullSecrets: {type: array, items: {$ref: "#/$defs/LocalObjectReference"}}
  nodeSelector: {$ref: "#/$defs/stringMap"}
  tolerations: {type: array, items: {$ref: "#/$defs/Toleration"}}
  affinity: {$ref: "#/$defs/Affinity"}
  priorityClassName: {$ref: "#/$defs/optionalName"}
  podLabels: {$ref: "#/$defs/stringMap"}
  podAnnotations: {$ref: "#/$defs/stringMap"}
  fullnameOverride: {type: string, maxLength: 43, pattern: "^([a-z]([-a-z0-9]*[a-z0-9])?)?$"}

  # Helm passes this to a chart that another chart depends on. Its keys belong to that other chart.
  global: {type: object}

$defs:
  scalar: {type: [string, number, boolean]}
  strings: {type: [array, string], items: {type: string}}
  stringMap: {type: object, additionalProperties: {type: string}}
  optionalName: {type: string, pattern: "^([a-z0-9][-a-z0-9.]*)?$"}
  namespaces: {type: array, minItems: 1, items: {type: string, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}}
  quantity: {type: [string, number], pattern: "^[0-9.]+(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi|e[0-9]+)?$"}
  # --set gives a number with a point as text.
  price: {type: [number, string], minimum: 0, pattern: "^[0-9]*[.]?[0-9]+$"}
  # A duration needs a unit, unless it is 0.
  duration: {if: {const: 0}, else: {type: string, pattern: "^(0|([0-9.]+(ms|s|m|h|d))+)$"}}

  secretKey:
    type: object
    required: [key]
    properties:
      name: {$ref: "#/$defs/optionalName"}
      key: {type: string, minLength: 1}

  trialServer:
    type: object
    required: [image, storage]
    properties:
      passwordSecret: {$ref: "#/$defs/secretKey"}
      image: {type: string, minLength: 1}
      storage: {$ref: "#/$defs/quantity"}
      storageClass: {$ref: "#/$defs/optionalName"}
      resources: {$ref: "#/$defs/resources"}

  # Kubernetes' own type takes any name for a resource, and so would let a mistyped one through.
  resources:
    type: object
    properties:
      requests: {$ref: "#/$defs/resourceAmounts"}
      limits: {$ref: "#/$defs/resourceAmounts"}
  resourceAmounts:
    type: object
    properties:
      cpu: {$ref: "#/$defs/quantity"}
      memory: {$ref: "#/$defs/quantity"}
      ephemeral-storage: {$ref: "#/$defs/quantity"}

  service:
    type: object
    properties:
      replicas: {type: integer, minimum: 0}
      resources: {$ref: "#/$defs/resources"}
      envSecret: {$ref: "#/$defs/optionalName"}
      filesSecret: {$ref: "#/$defs/optionalName"}
      env: {type: array, items: {$ref: "#/$defs/EnvVar"}}
      sidecars: {type: array, items: {$ref: "#/$defs/Container"}}

  monitoringObject:
    type: object
    properties:
      enabled: {type: boolean}
      labels: {$ref: "#/$defs/stringMap"}

  # A test in internal/alerting/rules compares the keys of the next three with those that the notifier reads.
  sink:
    type: object
    required: [name, type]
    properties:
      name: {type: string}
      type: {$ref: "#/$defs/sinkType"}
      url: {$ref: "#/$defs/sinkURL"}
      token: {$ref: "#/$defs/sinkSecret"}
      secret: {$ref: "#/$defs/sinkSecret"}
      password: {$ref: "#/$defs/sinkSecret"}
      channel: {type: [string, integer]}
      template: {type: string}
      server: {type: string}
      tls: {type: string}
      auth: {type: string}
      username: {type: string}
      from: {type: string}
      to: {$ref: "#/$defs/strings"}
      # An id must be in quotes, because Helm would round one with as many digits as Discord's.
      mentions: {$ref: "#/$defs/stringMap"}
      resend: {$ref: "#/$defs/duration"}
      digestAfter: {type: integer, minimum: 0}
      digestEvery: {$ref: "#/$defs/duration"}

  route:
    type: object
    properties:
      name: {type: string}
      match: {$ref: "#/$defs/scalar"}
      sinks: {$ref: "#/$defs/strings"}
      continue: {type: boolean}

  rule:
    type: object
    required: [name]
    properties:
      name: {type: string}
      disabled: {type: boolean}
      "on": {$ref: "#/$defs/strings"}
      # Helm reads the key on as true, unless it is in quotes. The template turns it back.
      "true": {$ref: "#/$defs/strings"}
      match: {$ref: "#/$defs/scalar"}
      continue: {type: boolean}
      group: {type: string}
      covers: {type: boolean}
      standsOut: {type: integer, minimum: 0}
      wait: {type: [string, integer]}
      waitWhileScaling: {$ref: "#/$defs/duration"}
      until: {type: string}
      expire: {$ref: "#/$defs/duration"}
      settle: {$ref: "#/$defs/duration"}
      severity: {enum: [info, warning, critical]}
      cause: {type: string}
      fault: {type: string}
      summary: {type: string}
      count: {type: [string, integer]}
      says: {type: string}
      advice: {type: string}
      sinks: {$ref: "#/$defs/strings"}

  sinkSecret:
    type: object
    properties: &secretSource
      env: {type: string}
      file: {type: string}
  sinkURL:
    type: [object, string]
    properties: *secretSource
