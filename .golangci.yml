version: "2"

run:
  tests: true
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    # Imports point one way. Each rule holds one group of packages to what it may import of this module.
    depguard:
      rules:
        # The public package brings nothing else of ours into a subscriber's build.
        events:
          list-mode: lax
          files:
            - "**/pkg/events/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
        # General helpers know only the event types.
        util:
          list-mode: lax
          files:
            - "**/internal/util/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
            - github.com/taskwire/taskwire/internal/util
        # Readers of settings know nothing of what the settings are for.
        config:
          list-mode: lax
          files:
            - "**/internal/config/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
            - github.com/taskwire/taskwire/internal/util
            - github.com/taskwire/taskwire/internal/config
        # A core returns records, but knows neither the journal nor the other core.
        normalize:
          list-mode: lax
          files:
            - "**/internal/normalize/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
            - github.com/taskwire/taskwire/internal/util
            - github.com/taskwire/taskwire/internal/config
            - github.com/taskwire/taskwire/internal/normalize
            - github.com/taskwire/taskwire/internal/journal/record
        # The same holds for the other core.
        alerting:
          list-mode: lax
          files:
            - "**/internal/alerting/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
            - github.com/taskwire/taskwire/internal/util
            - github.com/taskwire/taskwire/internal/config
            - github.com/taskwire/taskwire/internal/alerting
            - github.com/taskwire/taskwire/internal/journal/record
        # These four stand beside the cores, and import none of their neighbours.
        journal:
          list-mode: lax
          files:
            - "**/internal/journal/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
            - github.com/taskwire/taskwire/internal/util
            - github.com/taskwire/taskwire/internal/config
            - github.com/taskwire/taskwire/internal/journal
        archive:
          list-mode: lax
          files:
            - "**/internal/archive/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
            - github.com/taskwire/taskwire/internal/util
            - github.com/taskwire/taskwire/internal/config
            - github.com/taskwire/taskwire/internal/archive
        monitor:
          list-mode: lax
          files:
            - "**/internal/monitor/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
            - github.com/taskwire/taskwire/internal/util
            - github.com/taskwire/taskwire/internal/config
            - github.com/taskwire/taskwire/internal/monitor
        embedded:
          list-mode: lax
          files:
            - "**/internal/embedded/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
            - github.com/taskwire/taskwire/internal/util
            - github.com/taskwire/taskwire/internal/config
            - github.com/taskwire/taskwire/internal/embedded
        # Replay joins the two cores, with no server.
        replay:
          list-mode: lax
          files:
            - "**/internal/replay/**"
            - "!$test"
          deny:
            - pkg: github.com/taskwire/taskwire/
              desc: see "The import rule" in docs/architecture.md
          allow:
            - github.com/taskwire/taskwire/pkg/events
            - github.com/taskwire/taskwire/internal/util
            - github.com/taskwire/taskwire/internal/config
            - github.com/taskwire/taskwire/internal/replay
            - github.com/taskwire/taskwire/internal/normalize
            - github.com/taskwire/taskwire/internal/alerting
            - github.com/taskwire/taskwire/internal/journal/record
        # The services share nothing but the stream. Only internal/cli puts them together.
        watcher:
          list-mode: lax
          files: ["**/services/watcher/**", "!$test"]
          deny:
            - pkg: k8s.io/client-go/kubernetes
              desc: it brings every API group into the binary; see package kubeapi
            - pkg: k8s.io/client-go/tools/leaderelection
              desc: it brings every API group into the binary; see package lease
            - pkg: github.com/taskwire/taskwire/services/notifier
            - pkg: github.com/taskwire/taskwire/services/archiver
            - pkg: github.com/taskwire/taskwire/internal/cli
            - pkg: github.com/taskwire/taskwire/internal/testenv
        notifier:
          list-mode: lax
          files: ["**/services/notifier/**", "!$test"]
          deny:
            - pkg: github.com/taskwire/taskwire/services/watcher
            - pkg: github.com/taskwire/taskwire/services/archiver
            - pkg: github.com/taskwire/taskwire/internal/cli
            - pkg: github.com/taskwire/taskwire/internal/testenv
        archiver:
          list-mode: lax
          files: ["**/services/archiver/**", "!$test"]
          deny:
            - pkg: github.com/taskwire/taskwire/services/watcher
            - pkg: github.com/taskwire/taskwire/services/notifier
            - pkg: github.com/taskwire/taskwire/internal/cli
            - pkg: github.com/taskwire/taskwire/internal/testenv
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
    staticcheck:
      # The defaults, less the QF group, which suggests refactorings.
      checks: [all, -QF*, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
  exclusions:
    presets:
      - std-error-handling
    rules:
      # The compatibility guards stay as they were released.
      - path: test/compat/
        linters: [lll]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
