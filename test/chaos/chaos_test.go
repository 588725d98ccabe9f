// Package chaos tests that Taskwire loses no event and publishes none twice while its processes and connections fail.
// TestShortStorm runs with all the other tests. `make chaos` runs the long scenarios, which have the build tag chaos.
//
// Each test starts a deployment, runs a workload, injects faults, and then verifies what came out. The subpackages do
// one of those jobs each:
//
//   - deployment runs Taskwire and its servers as processes, and records what they produce.
//   - workload writes pods and Jobs to the API server, and keeps a ledger of the events that they must produce.
//   - storm injects random faults.
//   - check compares the ledger with the stream, the archive and the calls to the webhook.
package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/taskwire/taskwire/test/chaos/deployment"
	"github.com/taskwire/taskwire/test/chaos/storm"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the workload and the faults")
	binary = flag.String("binary", "", "absolute path of a taskwire binary to test (default: build one)")
	only   = flag.String("only", "", "inject only the faults that match this regular expression, like watcher/pause")
)

// shortStormFaults matches a few faults of most targets. Hung owners are left out: their tasks take half a minute to
// end, and the check of a bystander needs an idle machine. So are full disks, which need Linux.
const shortStormFaults = `watcher/(kill|pause|lost-ack)$` +
	`|notifier/(kill|lost-ack)` +
	`|archiver/(kill-|lost-ack|republish$)` +
	`|sink/(500|429)` +
	`|nats/kill-leader` +
	`|pods/(oversized|skewed-clocks)` +
	`|stream/full`

// TestShortStorm injects a few faults once each. It makes no demands on speed, so it passes on a busy machine.
func TestShortStorm(t *testing.T) {
	const changesPerSecond = 30
	d := startDeployment(t)
	s := newStorm(t, d, shortStormFaults)

	began := time.Now()
	finishWorkload := startWorkload(t, d, changesPerSecond)
	s.RunShortRound()
	finishWorkload()

	printStormSummary(s, began)
	d.Verify(deployment.AllowLossInGaps)
}

func startDeployment(t *testing.T, apiServerFlags ...string) *deployment.Deployment {
	t.Helper()
	return deployment.Start(t, deployment.Options{Seed: *seed, Binary: *binary, APIServerFlags: apiServerFlags})
}

// startWorkload starts writing in the background. The function that it returns lets the tasks in progress finish, and
// fails the test if any write failed.
func startWorkload(t *testing.T, d *deployment.Deployment, changesPerSecond int) (finish func()) {
	finishDriver := d.Driver.Start(t.Context(), changesPerSecond)
	t.Cleanup(func() { _ = finishDriver() })
	return func() {
		t.Helper()
		if err := finishDriver(); err != nil {
			t.Fatal(err)
		}
	}
}

// newStorm returns a storm of the faults that match the -only flag, or defaultPattern if the flag is not set.
func newStorm(t *testing.T, d *deployment.Deployment, defaultPattern string) *storm.Storm {
	t.Helper()
	pattern, err := regexp.Compile(cmp.Or(*only, defaultPattern))
	if err != nil {
		t.Fatalf("-only: %v", err)
	}
	return storm.New(t, d, *seed, pattern)
}

func printStormSummary(s *storm.Storm, began time.Time) {
	fmt.Println(s.Summary())
	fmt.Printf("time:     %s\n", time.Since(began).Round(time.Second))
}
