# Programs that these targets need are found or installed by scripts/: see docs/contributing.md.

PACKAGES ?= ./... $(if $(wildcard examples/go.mod),./examples/...)

.PHONY: build run test lint tools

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

lint:
	go vet $(PACKAGES)
	cd tools && GOWORK=off go vet ./fetch
	@scripts/lint $(PACKAGES)

# Find or install what the tests run.
tools:
	@scripts/ensure-postgres
	@scripts/ensure-kubernetes
	@scripts/ensure-etcd
