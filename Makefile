# Programs that these targets need are found or installed by scripts/: see docs/contributing.md.

PACKAGES ?= ./... $(if $(wildcard examples/go.mod),./examples/...)

.PHONY: build run test chaos bench lint tools

# Write bin/taskwire.
build:
	CGO_ENABLED=0 go build -o bin/taskwire ./cmd/taskwire

# Run `taskwire up $(ARGS)` on the current cluster, or the demo when there is none.
run: build
	@exec scripts/run $(ARGS)

# Run the tests, against real servers.
test: tools
	go test -timeout 15m $(TESTFLAGS) $(PACKAGES)
	cd tools && GOWORK=off go test ./fetch

# Prove that nothing is lost or repeated under faults. It takes about half an hour, and wants an idle machine.
# SCENARIO is Storm, NATSOutage, APIServerRestart or Failover; CHAOSFLAGS=-h lists the sizes.
SCENARIO ?= Storm|NATSOutage|APIServerRestart|Failover
SEED ?= 1
chaos: tools
	go test -tags chaos -count 1 -timeout 2h -v -run '^Test($(SCENARIO))$$' ./test/chaos -args -seed $(SEED) $(CHAOSFLAGS)

# Measure speed and memory beside their baselines, on an idle machine. BENCH is a pattern over the names in docs/performance.md.
BENCH ?= .
bench: tools
	go test -tags bench -count 1 -p 1 -timeout 4h -v -run '^Test($(BENCH))' ./test/bench/... $(BENCHFLAGS)

lint:
	go vet -tags chaos,bench $(PACKAGES)
	cd tools && GOWORK=off go vet ./fetch
	@scripts/lint --build-tags chaos,bench $(PACKAGES)
	@scripts/lint-web

# Find or install what the tests run.
tools:
	@scripts/ensure-postgres
	@scripts/ensure-kubernetes
	@scripts/ensure-etcd
	@scripts/ensure-alertmanager >/dev/null
	@scripts/ensure-pgbouncer >/dev/null
	@scripts/ensure-chromium >/dev/null
	@scripts/ensure-node
