# A ConfigMap with the label that Grafana's sidecar looks for. The files can also be imported by hand.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: taskwire-dashboard
    files: [taskwire.json, taskwire-fleet.json]
    options:
      disableNameSuffixHash: true
      labels: {app.kubernetes.io/name: taskwire, grafana_dashboard: "1"}
