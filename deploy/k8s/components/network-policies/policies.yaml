# Only what is listed here gets in. What goes out is left open, since the addresses of
# the API server, your servers and your sinks are not known here.

# The three services' port has the metrics and, on the archiver, the page and the API.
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
# These two select nothing without the trial's servers, which call nobody.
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
