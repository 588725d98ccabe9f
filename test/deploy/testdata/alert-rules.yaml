# For each alert rule: a series, its values on which the rule is silent after 40 minutes, and those on which it fires.
# There is one value a minute, in promtool's notation: 1x30 is a 1 and 30 more.
TaskwireServiceDown:
  series: up{job="taskwire-watcher"}
  well: 1x40
  unwell: 1x30 0x10
TaskwireWatcherHasNoLeader:
  series: taskwire_watcher_leader
  well: 1x40
  unwell: 1x30 0x10
TaskwireWatchIsStale:
  series: taskwire_watcher_watch_age_seconds
  well: 37x40
  unwell: 37x30 90x10
TaskwireWatcherBufferIsFilling:
  series: taskwire_watcher_buffer_bytes
  well: 1000000x40
  unwell: 0x30 40000000x10
TaskwireArchiveIsBehind:
  series: taskwire_archiver_lag_messages
  well: 0x37 5000x3
  unwell: 0x20 5000x20
TaskwireArchiveLostEvents:
  series: taskwire_archiver_gaps_total
  well: 1x40
  unwell: 0x35 1x5
TaskwireArchiveAwaitsRepair:
  series: taskwire_archiver_repairs_pending
  well: 0x30 1x10
  unwell: 1x40
TaskwireMessagesSetAside:
  series: taskwire_archiver_set_aside_total
  well: 1x40
  unwell: 0x35 1x5
TaskwireTokensFileIsBroken:
  series: taskwire_archiver_tokens_file_broken
  well: 0x40
  unwell: 0x30 1x10
TaskwireFleetMetricsAreMissing:
  series: taskwire_fleet_reporter
  well: 1x37 0x3
  unwell: 1x20 0x20
TaskwireNotifierHasNoLeader:
  series: taskwire_notifier_leader
  well: 1x40
  unwell: 1x30 0x10
TaskwireNotifierIsBehind:
  series: taskwire_notifier_lag_seconds
  well: 2x40
  unwell: 2x30 90x10
TaskwireSinkIsBehind:
  series: taskwire_notifier_sink_lag_seconds
  well: 300x40
  unwell: 2x30 900x10
TaskwireSinkRefusesAlerts:
  series: taskwire_notifier_deliveries_total{result="refused"}
  well: 1x40
  unwell: 0x35 1x5
TaskwireRulesFileIsBroken:
  series: taskwire_notifier_rules_broken
  well: 0x40
  unwell: 0x30 1x10
TaskwireRuleFails:
  series: taskwire_notifier_rule_errors_total
  well: 1x40
  unwell: 0x35 1x5
TaskwireWatcherIsStalled:
  series: taskwire_watcher_stalled{work="store"}
  well: 0x37 1x3
  unwell: 0x30 1x10
TaskwireArchiverIsStalled:
  series: taskwire_archiver_stalled{work="ingest"}
  well: 0x37 1x3
  unwell: 0x30 1x10
TaskwireNotifierIsStalled:
  series: taskwire_notifier_stalled{work="decide"}
  well: 0x37 1x3
  unwell: 0x30 1x10
TaskwireArchiveIsNotPruned:
  series: taskwire_archiver_prune_failures_total
  well: 0x20 1x20
  unwell: 0x10 1x10 2x10 3x10
