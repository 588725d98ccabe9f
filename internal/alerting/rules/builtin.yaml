# Taskwire's built-in rules. They are tried in order, after those of your own
# file, and the first that matches takes the event unless it says continue.
# To change one, give its name and the keys that differ; "disabled: true" turns it off.
rules:
  - name: node-lost
    on: [node]
    # A node that was emptied first is a scale-down or an upgrade.
    match: >-
      cause.code in ["node_lost", "node_shutdown"] && !node.cordoned &&
      !node.taints.exists(t, t.startsWith("ToBeDeletedByClusterAutoscaler") || t.startsWith("karpenter.sh/disrupt"))
    group: node
    settle: 30s

  - name: device-lost
    on: [node]
    match: cause.code == "device_lost"
    group: node
    wait: --stuck-grace
    settle: 30s

  - name: node-pressure
    on: [node]
    match: cause.code == "node_pressure"
    group: node
    wait: --stuck-grace
    settle: 5m

  - name: node-took-task
    on: [pod.failed, task.failed]
    match: >-
      cause.code in ["node_lost", "node_shutdown"] && cause.node != "" &&
      (kind == "task" || !cause.retrying && !task.longRunning)
    group: node
    covers: true
    expire: 15m
    severity: critical
    summary: '"Node " + cause.node + (cause.code == "node_lost" ? " was lost." : " was shut down.")'

  - name: node-took-pod
    on: [pod]
    match: >-
      cause.code in ["node_lost", "node_shutdown"] && cause.node != "" &&
      (verb in ["failed", "restarted"] || verb != "deleted" && pod.state != "failed" && cause.container == "")
    group: node
    covers: true
    expire: 15m
    severity: info
    summary: '"Node " + cause.node + (cause.code == "node_lost" ? " was lost." : " was shut down.")'

  - name: suspect-node
    on: [pod.failed]
    # The rules above report a node that is lost or under pressure.
    match: pod.node != "" && !(evidence in ["", "lost"]) && cause.code != "evicted"
    group: node
    standsOut: 3
    wait: 1m
    expire: 30m
    settle: 7d
    fault: infrastructure
    summary: '"Node " + pod.node + " is suspect: different tasks fail on it, and not elsewhere."'
    advice: Cordon the node, and check its devices, disks and network.
    continue: true

  - name: duplicate-run
    on: [task]
    match: >-
      task.duplicate.runs > 1 && verb != "deleted" &&
      (!has(task.createdAt) || time - task.createdAt < duration("30m"))
    group: task.duplicate.key
    count: task.duplicate.runs
    expire: 1h
    cause: duplicate_run
    fault: user
    summary: >-
      "The run scheduled for " + string(task.duplicate.scheduledAt) + " has been started " +
      string(task.duplicate.runs) +
      " times. Give the schedule a starting deadline (startingDeadlineSeconds) shorter than the job's TTL."
    advice: Set startingDeadlineSeconds on the schedule to less than the job's ttlSecondsAfterFinished.
    continue: true

  - name: retried
    on: [pod.failed]
    # A drain of a replicated service is routine. After a failover, a pod's failure can follow its task's end.
    match: >-
      cause.retrying && !(task.longRunning && cause.reason == "EvictionByEvictionAPI") &&
      !(task.state in ["succeeded", "stopped"])
    until: recovered
    severity: info

  - name: failed
    on: [pod.failed, task.failed, task.updated]
    # A failure that will be retried must not page, even if the rule above is turned off.
    # A task that vanished in a gap gets a cause only if its last pod failed and was not replaced.
    match: >-
      kind == "task" && verb == "failed" ||
      kind == "task" && task.state == "unknown" && !(cause.code in ["", "duplicate_run"]) ||
      kind == "pod" && !cause.retrying && !(task.longRunning && cause.reason == "EvictionByEvictionAPI")
    until: recovered
    severity: critical

  # Kueue will not admit the task again by itself, and Kubernetes never calls it failed.
  - name: queue-gave-up
    on: [task]
    match: '!initial && task.state == "suspended" && cause.reason.startsWith("DeactivatedDueTo")'
    severity: critical

  # The pod is going to fail, but a second container can put that off for ever.
  - name: failing
    on: [pod]
    match: >-
      has(cause.code) && !pod.crashLoop && !(task.longRunning && cause.reason == "EvictionByEvictionAPI") &&
      !(cause.code in ["image_pull", "config_error", "node_lost", "node_shutdown"]) &&
      pod.state in ["scheduled", "running"] &&
      pod.containers.exists(c, c.name == cause.container && c.role != "sidecar" && c.state == "terminated" &&
      c.exit.restartAction == "" && (c.restartPolicy == "" ? pod.restartPolicy : c.restartPolicy) == "Never")
    wait: --stuck-grace

  # The work has succeeded, but the pod keeps its resources, and its owner never learns of it.
  - name: held-by-sidecar
    on: [pod]
    match: >-
      pod.state == "running" && !task.longRunning && !has(cause.code) &&
      pod.containers.exists(c, c.actsAsSidecar && c.state == "running") &&
      pod.containers.all(c, c.role != "" || c.actsAsSidecar || c.state == "terminated" &&
      c.exit.restartAction == "" && (c.restartPolicy == "" ? pod.restartPolicy : c.restartPolicy) != "Always")
    wait: --stuck-grace
    cause: stalled
    summary: >-
      "Pod " + pod.name + " has finished its work, but the sidecar " +
      pod.containers.filter(c, c.actsAsSidecar && c.state == "running")[0].name + " keeps it running."
    advice: Make the sidecar an init container with restartPolicy Always, or have the program tell it to quit.

  - name: crash-loop
    on: [pod]
    # A job's first two crashes are only retries. A rank often crashes again while its peers restart.
    match: >-
      pod.crashLoop && has(cause.code) && !ended &&
      (task.longRunning ? cause.reason != "EvictionByEvictionAPI" :
      !pod.containers.exists(c, c.name == cause.container && c.exit.run in [1, 2]))
    says: keeps crashing

  # A LeaderWorkerSet replaces a whole group at its first crash, so no container is seen to loop.
  - name: group-restarted
    on: [pod.restarted]
    match: task.kind == "LeaderWorkerSet" && has(cause.code)
    until: recovered

  - name: stuck
    on: [pod]
    match: has(cause.code) && !ended && (pod.state == "stuck" || cause.code in ["image_pull", "config_error"])
    wait: --stuck-grace

  # Here the pods exist and look like any that are pending, unlike a task that a queue has suspended.
  - name: over-quota
    on: [pod]
    match: pod.state == "unschedulable" && size(cause.reasons) > 0 && cause.reasons.all(r, r.code == "quota")
    wait: --scheduling-grace
    severity: info

  - name: create-failed
    on: [task]
    match: cause.code == "create_failed" && !ended
    wait: --stuck-grace
    continue: true

  - name: unschedulable
    on: [pod, task]
    # Waiting one's turn in a queue is no trouble.
    match: >-
      has(cause.code) &&
      (size(cause.reasons) == 0 || cause.reasons.exists(r, !(r.code in ["quota", "admission_check"]))) &&
      (kind == "pod" ? pod.state == "unschedulable" :
      cause.code == "unschedulable" && task.state in ["pending",
      "suspended"] && (cause.pod == "" || task.pods.pending == 0))
    wait: --scheduling-grace
    waitWhileScaling: 15m
    continue: true

  - name: stalled
    on: [task]
    # A cause that names a pod is that of a failure, in which one rank hung and its peers timed out.
    match: cause.code == "stalled" && cause.pod == "" && task.state == "running"
    continue: true

  # The three rules above continue, so that this one sees the interruptions of a task that waits.
  - name: interrupted-often
    on: [task.interrupted]
    match: recentInterruptions.count >= 3 && !ended
    count: recentInterruptions.count
    expire: 1h
    summary: >-
      "It was interrupted " +
      (recentInterruptions.count == 1 ? "once" :
      string(recentInterruptions.count) + " times in " + string(recentInterruptions.minutes) +
      (recentInterruptions.minutes == 1 ? " minute" : " minutes")) +
      (recentInterruptions.node == "" ? "" : " on node " + recentInterruptions.node) +
      ": " + recentInterruptions.causes + "."
    continue: true

  - name: preempted
    on: [task]
    match: '!initial && task.state == "suspended" && cause.code == "preempted"'
    severity: info

  # The pod ends when its grace period does. Only then is it known whether it will be retried.
  - name: failing-on-deletion
    on: [pod]
    match: >-
      pod.state == "terminating" && has(cause.code) && !(task.longRunning && cause.reason == "EvictionByEvictionAPI") &&
      !(cause.code in ["image_pull", "config_error", "node_lost", "node_shutdown"])
    wait: --stuck-grace
    severity: info
    continue: true

  - name: terminating
    on: [pod]
    match: pod.state == "terminating" && !(cause.code in ["node_lost", "node_shutdown"])
    # Apart from the task's own alert, which ends when the task is deleted.
    group: task.id
    wait: 15m
    summary: '"Pod " + pod.name + " does not finish terminating."'
    advice: Look at the pod's finalizers, and at the kubelet on its node.

  - name: kubelet-warning
    on: [event.warning]
    # Reasons that keep a pod from starting are left to the rule "stuck", and the messages are harmless.
    match: >-
      event.object.kind == "Pod" && event.reporter == "kubelet" && event.reason.startsWith("Failed") &&
      !(event.reason in ["Failed", "FailedMount", "FailedMapVolume", "FailedCreatePodSandBox", "FailedPreStopHook",
      "FailedToRetrieveImagePullSecret", "FailedPrepareDynamicResources"]) &&
      !["no such device", "no such container", "not found", "does not exist", "context canceled", "already stopped"]
      .exists(harmless, event.message.lowerAscii().contains(harmless))
    expire: 15m
    summary: '"The kubelet reports " + event.reason + " for pod " + event.object.name + ": " + event.message'

  - name: gap
    on: [watcher.gap]
    # shortGap is --short-gap, in seconds.
    match: >-
      watcher.gap.seconds >= shortGap || watcher.gap.resource in ["stream", "database"] ||
      watcher.gap.reason.lowerAscii().contains("restor")
    group: cluster
    expire: 1h
    fault: infrastructure
    summary: >-
      "There is a gap of " + string(int(watcher.gap.seconds)) + " s in the record (" + watcher.gap.resource +
      "): " + watcher.gap.reason
    advice: What began and ended inside the gap may be missing, and so may its alerts.

  # The notifier makes up watcher.silent when heartbeats have stopped for --silent-after.
  - name: watcher-silent
    on: [watcher.silent]
    group: cluster
    until: cleared
    expire: 24h
    severity: critical
    fault: infrastructure
    summary: '"The watcher has stopped sending heartbeats, so failures go unseen."'
    advice: Check that the watcher runs, and that it reaches the API server and NATS.
