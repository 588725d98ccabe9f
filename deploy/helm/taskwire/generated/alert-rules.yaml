# Alerts about Taskwire itself, for the Prometheus Operator. docs/operations.md says what to do about each.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: taskwire
  labels: {app.kubernetes.io/name: taskwire}
spec:
  groups:
    - name: taskwire
      rules:
        # This counts only services that were scraped in the last six hours, because some clusters run only a watcher.
        - alert: TaskwireServiceDown
          expr: |
            max by (namespace, job) (max_over_time(up{job=~"taskwire-.+"}[6h]))
            unless max by (namespace, job) (up{job=~"taskwire-.+"} == 1)
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: No replica of {{ $labels.job }} answers.
        - alert: TaskwireWatcherHasNoLeader
          expr: max by (namespace, cluster) (taskwire_watcher_leader) == 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: No watcher publishes cluster {{ $labels.cluster }}.
        - alert: TaskwireWatcherIsStalled
          expr: max by (namespace, cluster, work) (taskwire_watcher_stalled) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: A watcher of cluster {{ $labels.cluster }} makes no progress with "{{ $labels.work }}".
        - alert: TaskwireWatchIsStale
          expr: max by (namespace, cluster, watch) (taskwire_watcher_watch_age_seconds) > 60
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: The watch of {{ $labels.watch }} in cluster {{ $labels.cluster }} is not current.
        - alert: TaskwireWatcherBufferIsFilling
          expr: max by (namespace, cluster) (taskwire_watcher_buffer_bytes) > 32 * 1024 * 1024
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: The watcher of cluster {{ $labels.cluster }} reads faster than NATS stores.
        - alert: TaskwireArchiverIsStalled
          expr: max by (namespace, work) (taskwire_archiver_stalled) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: An archiver makes no progress with "{{ $labels.work }}".
        - alert: TaskwireArchiveIsBehind
          expr: min by (namespace) (min_over_time(taskwire_archiver_lag_messages[5m])) > 100
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The archive is not keeping up with the stream.
        - alert: TaskwireArchiveLostEvents
          expr: sum by (namespace, resource) (increase(taskwire_archiver_gaps_total[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: The archiver found a gap in the {{ $labels.resource }}.
        - alert: TaskwireArchiveAwaitsRepair
          expr: max by (namespace) (taskwire_archiver_repairs_pending) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: The archive lacks a snapshot that it needs.
        - alert: TaskwireArchiveIsNotPruned
          expr: max by (namespace) (increase(taskwire_archiver_prune_failures_total[3h])) > 1.5
          labels: {severity: warning}
          annotations:
            summary: Retention keeps failing, so the archive only grows.
        - alert: TaskwireMessagesSetAside
          expr: sum by (namespace) (increase(taskwire_archiver_set_aside_total[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: The archiver could not store some messages.
        - alert: TaskwireTokensFileIsBroken
          expr: max by (namespace) (taskwire_archiver_tokens_file_broken) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The archiver cannot use its tokens file, and keeps the old tokens.
        - alert: TaskwireFleetMetricsAreMissing
          expr: max by (namespace) (taskwire_fleet_reporter) == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: No archiver reports the fleet's gauges.
        - alert: TaskwireNotifierHasNoLeader
          expr: max by (namespace) (taskwire_notifier_leader) == 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: No notifier decides on alerts.
        - alert: TaskwireNotifierIsStalled
          expr: max by (namespace, work) (taskwire_notifier_stalled) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: A notifier makes no progress with "{{ $labels.work }}".
        - alert: TaskwireNotifierIsBehind
          expr: max by (namespace) (taskwire_notifier_lag_seconds) > 60
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Alerts are decided over a minute late.
        - alert: TaskwireSinkIsBehind
          expr: max by (namespace, sink) (taskwire_notifier_sink_lag_seconds) > 600
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: Alerts have not reached the sink {{ $labels.sink }} for over 10 minutes.
        - alert: TaskwireSinkRefusesAlerts
          expr: sum by (namespace, sink) (increase(taskwire_notifier_deliveries_total{result="refused"}[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: The sink {{ $labels.sink }} refused an alert, which was passed over.
        - alert: TaskwireRulesFileIsBroken
          expr: max by (namespace) (taskwire_notifier_rules_broken) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The notifier cannot use its rules file, and keeps the old rules.
        - alert: TaskwireRuleFails
          expr: sum by (namespace, rule) (increase(taskwire_notifier_rule_errors_total[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: An expression of the rule {{ $labels.rule }} fails on events.
