// Package chaos is the proof that nothing is lost and nothing comes twice. The
// short storm runs with every other test; `make chaos` runs the long scenarios.
package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/taskwire/taskwire/test/chaos/rig"
	"github.com/taskwire/taskwire/test/chaos/storm"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the workload and the faults")
	binary = flag.String("binary", "", "absolute path of a taskwire binary to test (default: build one)")
	only   = flag.String("only", "", "play only the faults that match this regular expression, like watcher/pause")
)

func start(t *testing.T) *rig.Rig {
	t.Helper()
	return rig.Start(t, rig.Options{Seed: *seed, Binary: *binary})
}

// work starts the workload, and returns what ends it.
func work(t *testing.T, r *rig.Rig, rate int) (finish func()) {
	stop := r.Driver.Start(t.Context(), rate)
	t.Cleanup(func() { _ = stop() })
	return func() {
		t.Helper()
		if err := stop(); err != nil {
			t.Fatal(err)
		}
	}
}

func newStorm(t *testing.T, r *rig.Rig, faults string) *storm.Storm {
	t.Helper()
	pattern, err := regexp.Compile(cmp.Or(*only, faults))
	if err != nil {
		t.Fatalf("-only: %v", err)
	}
	return storm.New(t, r, *seed, pattern)
}

func printStorm(s *storm.Storm, began time.Time) {
	fmt.Printf("%s\ntime:     %s\n", s.Figures(), time.Since(began).Round(time.Second))
}

// TestShortStorm plays a few faults of each part but the API server. It
// judges no timing, and so holds on a busy machine.
func TestShortStorm(t *testing.T) {
	r := start(t)
	s := newStorm(t, r, `watcher/(kill|pause|lost-ack)$|notifier/(kill|lost-ack)|archiver/(kill-|lost-ack)|sink/(500|429)|nats/kill-leader|stream/full`)
	began, finish := time.Now(), work(t, r, 30)
	s.Round(true)
	finish()
	printStorm(s, began)
	r.Judge(false)
}
