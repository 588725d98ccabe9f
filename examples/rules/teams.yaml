# Two teams with channels of their own, and a pager for the platform.
sinks:
  - name: ml-slack
    type: slack-bot
    token: {env: SLACK_BOT_TOKEN}
    channel: "#ml-alerts"
    mentions:
      ada: U024BE7LH
  - name: data-mail
    type: email
    server: smtp.example.com:587
    username: taskwire
    password: {env: SMTP_PASSWORD}
    from: taskwire@example.com
    to: [data@example.com]
  - name: platform-slack
    type: slack
    url: {env: SLACK_WEBHOOK_URL}
  - name: pager
    type: pagerduty
    token: {env: PAGERDUTY_ROUTING_KEY}

routes:
  - name: page
    match: alert.severity == "critical" && cause.fault == "infrastructure"
    sinks: [pager]
    continue: true
  - name: ml
    match: namespace.startsWith("ml") || labels["team"] == "ml"  # needs --labels team on the watcher
    sinks: [ml-slack]
  - name: data
    match: namespace in ["etl", "warehouse"] && alert.severity != "info"
    sinks: [data-mail]
  - name: rest
    sinks: [platform-slack]

rules:
  # A new rule.
  - name: notebook-out-of-memory
    on: [pod.restarted]
    match: task.type == "jupyter" && cause.code == "oom_killed"
    severity: info
    expire: 30m
  # Changes to built-in ones.
  - name: unschedulable
    wait: 10m
  - name: interrupted-often
    match: 'recentInterruptions.count >= (labels["team"] == "ml" ? 5 : 3)'
  - name: retried
    disabled: true
