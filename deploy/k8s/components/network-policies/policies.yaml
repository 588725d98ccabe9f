# Only the ingress listed here is allowed. The services' egress is left open, since the addresses of
# the API server, your servers and your sinks are not known here.

# Each service serves its metrics on port 8470. The archiver serves the web page and the API there too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: taskwire
  labels: {app.kubernetes.io/name: taskwire}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: taskwire}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8470}]
      from:
        - namespaceSelector: {matchLabels: {taskwire.io/metrics: "true"}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: taskwire-archiver
  labels: {app.kubernetes.io/name: taskwire}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: archiver}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8470}]
      from:
        - namespaceSelector: {matchLabels: {taskwire.io/client: "true"}}
---
# The next two policies are for the trial's NATS and Postgres, and select no pod without them.
# Neither server opens connections, so both policies deny all egress.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: taskwire-nats
  labels: {app.kubernetes.io/name: taskwire}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: nats}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: taskwire}}
        - namespaceSelector: {matchLabels: {taskwire.io/client: "true"}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: taskwire-postgres
  labels: {app.kubernetes.io/name: taskwire}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: postgres}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 5432}]
      from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: taskwire, app.kubernetes.io/component: archiver}}
