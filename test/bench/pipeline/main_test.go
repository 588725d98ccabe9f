//go:build bench

// Package pipeline measures the watcher and the notifier beside their baselines, which are plain client-go programs.
// docs/performance.md describes the method. It reads /proc, so it needs Linux.
//
// The benchmarks are in followers_test.go, latency_test.go, memory_test.go, ordinary_test.go, stall_test.go,
// throughput_test.go, training_gang_test.go and unschedulable_test.go. They print figures, and fail when one misses
// its target. The other files are their tools: script_test.go, playback_test.go and training_gang_job_test.go generate
// the load, process_test.go and nats_test.go run and measure the programs, and results_test.go prints the figures.
package pipeline

import (
	"flag"
	"os"
	"testing"
	"time"
)

var (
	rounds   = flag.Int("rounds", 7, "how often to repeat each measurement")
	profiles = flag.String("profiles", "", "an absolute `directory` for CPU and heap profiles of the services")
)

// binDir holds the programs that the benchmarks have built.
var binDir string

func TestMain(m *testing.M) {
	binDir = must(os.MkdirTemp("", "taskwire-bench"))
	defer os.RemoveAll(binDir)
	m.Run()
}

// must returns value, or panics if there is an error. Unlike t.Fatal, it works in any goroutine.
func must[T any](value T, err error) T {
	panicOn(err)
	return value
}

func panicOn(err error) {
	if err != nil {
		panic(err)
	}
}

// waitFor polls until done returns true. Polling takes CPU from what is being measured, so done must be cheap, and
// the interval grows with the wait: past the first second, it adds an error of at most half a percent.
func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	const (
		timeout     = 10 * time.Minute
		minInterval = 5 * time.Millisecond
	)

	began := time.Now()
	for !done() {
		waited := time.Since(began)
		if waited > timeout {
			t.Fatal("gave up waiting for", what)
		}
		time.Sleep(max(minInterval, waited/200))
	}
}
