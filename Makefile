# Programs that these targets need are found or installed by scripts/: see docs/contributing.md.

PACKAGES ?= ./... $(if $(wildcard examples/go.mod),./examples/...)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE ?= taskwire:dev
BINDIR ?= $(if $(PREFIX),$(PREFIX)/bin,$(or $(shell go env GOBIN),$(firstword $(subst :, ,$(shell go env GOPATH)))/bin))
export VERSION

.PHONY: build install dist image run compose test fuzz chaos bench lint tools

# Write bin/taskwire.
build:
	scripts/build bin/taskwire

# Copy it to BINDIR: PREFIX/bin, or else where `go install` would put it. The links make it a kubectl plugin.
install: build
	mkdir -p "$(DESTDIR)$(BINDIR)"
	install -m 755 bin/taskwire "$(DESTDIR)$(BINDIR)/taskwire"
	for name in kubectl-taskwire kubectl_complete-taskwire; do ln -sf taskwire "$(DESTDIR)$(BINDIR)/$$name"; done

# Write an archive for each of PLATFORMS into dist/, with checksums.
dist:
	@scripts/dist $(PLATFORMS)

# Write the image IMAGE for the Linux ones into dist/. It needs no container engine.
image:
	@scripts/image "$(IMAGE)" $(filter linux/%,$(PLATFORMS))

# Run `taskwire up $(ARGS)` on the current cluster, or the demo when there is none.
run: build
	@exec scripts/run $(ARGS)

# Run `docker compose $(ARGS)` in the same way.
compose:
	@exec scripts/compose $(or $(ARGS),up --build)

# Run the tests, against real servers. With RACE=1, the packages that start goroutines are tested under the race
# detector, which needs a C compiler.
test: tools
	scripts/test $(PACKAGES)
	cd tools && GOWORK=off go test ./fetch ./image

# Run Go's fuzzer on each target for FUZZTIME. `make test` runs only their seeds.
FUZZTIME ?= 5m
fuzz:
	@scripts/fuzz $(FUZZTIME) $(PACKAGES)

# Prove that nothing is lost or repeated under faults. It takes about half an hour, and wants an idle machine.
# SCENARIO is Storm, NATSOutage, APIServerRestart or Failover; CHAOSFLAGS=-h lists the sizes.
SCENARIO ?= Storm|NATSOutage|APIServerRestart|Failover
SEED ?= 1
chaos: tools
	go test -tags chaos -count 1 -timeout 2h -v -run '^Test($(SCENARIO))$$' ./test/chaos -args -seed $(SEED) $(CHAOSFLAGS)

# Measure speed and memory beside their baselines, on an idle machine. BENCH is a pattern over the names in docs/performance.md.
# The pipeline comes first: its latencies depend on the disk, to which the archive's benchmarks write gigabytes.
BENCH ?= .
BENCH_PACKAGES = ./test/bench/pipeline ./test/bench/archive ./test/bench/suspects
bench: tools
	@scripts/check-bench-name '$(BENCH)'
	go test -tags bench -count 1 -p 1 -timeout 4h -v -run '^Test($(BENCH))' $(BENCH_PACKAGES) $(BENCHFLAGS)

lint:
	go vet -tags chaos,bench $(PACKAGES)
	cd tools && GOWORK=off go vet ./fetch ./image
	@scripts/lint --build-tags chaos,bench $(PACKAGES)
	@scripts/lint-web
	@scripts/lint-python

# Find or install what the tests run.
tools:
	@scripts/ensure-postgres
	@scripts/ensure-kubernetes
	@scripts/ensure-etcd
	@scripts/ensure-kubectl >/dev/null
	@scripts/ensure-helm >/dev/null
	@scripts/ensure-compose >/dev/null
	@scripts/ensure-alertmanager >/dev/null
	@scripts/ensure-prometheus >/dev/null
	@scripts/ensure-pgbouncer >/dev/null
	@scripts/ensure-chromium >/dev/null
	@scripts/ensure-oauth2-proxy >/dev/null
	@scripts/ensure-node
	@scripts/ensure-python >/dev/null
