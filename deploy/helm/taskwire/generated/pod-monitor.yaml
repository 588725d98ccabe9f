# For the Prometheus Operator. The jobs are taskwire-watcher, taskwire-archiver and taskwire-notifier.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: taskwire
  labels: {app.kubernetes.io/name: taskwire}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: taskwire}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: taskwire-$1
