// Package alerts tests the notifier from the outside. It runs the taskwire binary against a real NATS server, a real
// Alertmanager, a real SMTP server, and loopback servers that enforce the hosted services' documented limits.
//
// Read rig_test.go first. Most tests write a rules file, start a notifier, publish the events that a watcher would
// (events_test.go), and check what a fake service receives (fakeservice_test.go).
package alerts

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// secretMark is a part of every secret in these tests. The rig fails a test if it appears in a process's output.
const secretMark = "s3cret"

// The exit codes of the taskwire command.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

// TestMain runs more tests at once than there are cores, because they mostly wait.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6")
	os.Exit(m.Run())
}

// rig is one test's NATS server, with the settings of the notifiers and commands that the test runs against it.
type rig struct {
	t         *testing.T
	nats      *testenv.NATSServer
	js        jetstream.JetStream
	rulesFile string
	// env is given to every process, and flags to every notifier.
	env   []string
	flags []string
}

// newRig marks the test as parallel, starts NATS, and writes an empty rules file.
func newRig(t *testing.T, notifierFlags ...string) *rig {
	t.Parallel()
	server := testenv.NATS(t)
	conn := must(nats.Connect(server.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond)))(t)
	t.Cleanup(conn.Close)

	r := &rig{
		t:         t,
		nats:      server,
		js:        must(jetstream.New(conn))(t),
		rulesFile: filepath.Join(t.TempDir(), "rules.yaml"),
		flags:     notifierFlags,
	}
	r.writeRules("")
	return r
}

func (r *rig) writeRules(content string) {
	writeFile(r.t, r.rulesFile, content)
}

// secretFile puts a value in a file beside the rules file, and returns the YAML that refers to it.
func (r *rig) secretFile(value string) string {
	name := rand.Text()
	writeFile(r.t, filepath.Join(filepath.Dir(r.rulesFile), name), value+"\n")
	return "{file: " + name + "}"
}

// webhookSink starts a fake webhook. It also returns the YAML for its entry in a list of sinks.
func (r *rig) webhookSink(name string) (*fakeService, string) {
	webhook := startFakeService(r.t, "webhook")
	return webhook, fmt.Sprintf("\n- {name: %s, type: webhook, url: %s}", name, r.secretFile(webhook.url))
}

// streamState returns the present state of the stream.
func (r *rig) streamState() jetstream.StreamState {
	return must(r.js.Stream(r.t.Context(), events.Stream))(r.t).CachedInfo().State
}

// runCommand runs taskwire to its end, checks its exit code, and returns all that it printed.
func (r *rig) runCommand(wantExit int, args ...string) string {
	r.t.Helper()
	env := append([]string{"TASKWIRE_NATS_URL=" + r.nats.URL(), "TASKWIRE_RULES=" + r.rulesFile}, r.env...)
	process := testenv.StartEnv(r.t, env, args...)
	exit := process.Wait()

	output := process.Stdout() + process.Stderr()
	if exit != wantExit {
		r.t.Fatalf("%v: exit %d, want %d\n%s", args, exit, wantExit, output)
	}
	if strings.Contains(output, secretMark) {
		r.t.Fatalf("%v printed a secret:\n%s", args, output)
	}
	return output
}

// notifier is a running `taskwire notifier`.
type notifier struct {
	*testenv.Process
	t *testing.T
	// monitorURL is where it serves its readiness and metrics.
	monitorURL string
}

// startNotifier starts a replica, and waits until it leads or stands by.
func (r *rig) startNotifier(flags ...string) notifier {
	address := testenv.FreeAddr(r.t)
	command := []string{"notifier", "--nats-url", r.nats.URL(), "--rules", r.rulesFile, "--listen", address}
	n := notifier{
		Process:    testenv.StartEnv(r.t, r.env, slices.Concat(command, r.flags, flags)...),
		t:          r.t,
		monitorURL: "http://" + address,
	}
	waitForHTTP(r.t, "the notifier to be ready", n.monitorURL+"/readyz")

	r.t.Cleanup(func() {
		if strings.Contains(n.Stderr(), secretMark) {
			r.t.Errorf("a secret is in the log:\n%s", n.Stderr())
		}
	})
	return n
}

// metric returns the value of a series, named without its "taskwire_notifier_" prefix, or -1 if there is none.
func (n notifier) metric(series string) float64 {
	page, _ := httpGet(n.monitorURL + "/metrics")
	line := regexp.MustCompile(`(?m)^taskwire_notifier_` + regexp.QuoteMeta(series) + ` (.*)$`)
	match := line.FindStringSubmatch(page)
	if match == nil {
		return -1
	}
	return must(strconv.ParseFloat(match[1], 64))(n.t)
}

// deliveries names the series that counts a sink's calls with one result.
func deliveries(sink, result string) string {
	return fmt.Sprintf(`deliveries_total{result=%q,sink=%q}`, result, sink)
}

// sinkLag names the series that gives a sink's lag in seconds.
func sinkLag(sink string) string {
	return fmt.Sprintf(`sink_lag_seconds{sink=%q}`, sink)
}

func (n notifier) waitForMetric(series string, atLeast float64) {
	n.t.Helper()
	waitFor(n.t, fmt.Sprint(series, " to reach ", atLeast), func() bool { return n.metric(series) >= atLeast })
}

func (n notifier) waitForLog(text string) {
	n.t.Helper()
	waitFor(n.t, text, func() bool { return strings.Contains(n.Stderr(), text) })
}

// waitForCursor waits until a sink's cursor has passed the present, and so is past all that the sink has been sent.
func (n notifier) waitForCursor(sink string) {
	n.t.Helper()
	began := time.Now()
	waitFor(n.t, "the cursor to pass the present", func() bool {
		waited := time.Since(began).Seconds()
		lag := n.metric(sinkLag(sink))
		return lag >= 0 && lag < waited
	})
}
