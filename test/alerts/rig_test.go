// Package alerts runs the taskwire binary as a notifier, against a real NATS
// server, a real Alertmanager, a real SMTP server, and loopback servers that
// enforce the hosted services' documented limits.
package alerts

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// TestMain runs more tests at once than there are cores: they mostly wait.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6")
	os.Exit(m.Run())
}

// rig is a stream, and the settings of the notifiers on it.
type rig struct {
	t     *testing.T
	nats  *testenv.NATSServer
	js    jetstream.JetStream
	file  string
	env   []string
	flags []string
}

func newRig(t *testing.T, flags ...string) *rig {
	t.Parallel()
	r := &rig{t: t, nats: testenv.NATS(t), file: filepath.Join(t.TempDir(), "rules.yaml"), flags: flags}
	nc := must(nats.Connect(r.nats.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond)))(t)
	t.Cleanup(nc.Close)
	r.js = must(jetstream.New(nc))(t)
	r.rules("")
	return r
}

func (r *rig) rules(content string) { must(0, os.WriteFile(r.file, []byte(content), 0o600))(r.t) }

// secret puts a value in a file, and returns how the rules name it.
func (r *rig) secret(value string) string {
	name := rand.Text()
	must(0, os.WriteFile(filepath.Join(filepath.Dir(r.file), name), []byte(value+"\n"), 0o600))(r.t)
	return "{file: " + name + "}"
}

// hook defines a sink that is posted alert events.
func (r *rig) hook(name string) (*service, string) {
	s := serve(r.t, "webhook")
	return s, fmt.Sprintf("\n- {name: %s, type: webhook, url: %s}", name, r.secret(s.url))
}

type notifier struct {
	*testenv.Process
	t       *testing.T
	address string
}

func (r *rig) start(flags ...string) notifier {
	address := testenv.FreeAddr(r.t)
	args := append([]string{"notifier", "--nats-url", r.nats.URL(), "--rules", r.file, "--listen", address}, r.flags...)
	n := notifier{testenv.StartEnv(r.t, r.env, append(args, flags...)...), r.t, address}
	testenv.Eventually(r.t, "readiness", func() error {
		_, err := get("http://" + address + "/readyz")
		return err
	})
	r.t.Cleanup(func() {
		if strings.Contains(n.Stderr(), "s3cret") {
			r.t.Errorf("a secret is in the log:\n%s", n.Stderr())
		}
	})
	return n
}

// run runs a command to its end, and returns what it printed.
func (r *rig) run(wantExit int, args ...string) string {
	r.t.Helper()
	p := testenv.StartEnv(r.t, append([]string{"TASKWIRE_NATS_URL=" + r.nats.URL(), "TASKWIRE_RULES=" + r.file}, r.env...), args...)
	if code := p.Wait(); code != wantExit || strings.Contains(p.Stdout()+p.Stderr(), "s3cret") {
		r.t.Fatalf("%v: exit %d\n%s%s", args, code, p.Stdout(), p.Stderr())
	}
	return p.Stdout() + p.Stderr()
}

// metric is -1 if there is no such series.
func (n notifier) metric(series string) float64 {
	all, _ := get("http://" + n.address + "/metrics")
	if found := regexp.MustCompile(`(?m)^taskwire_notifier_` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(all); found != nil {
		return must(strconv.ParseFloat(found[1], 64))(n.t)
	}
	return -1
}

func (n notifier) awaitMetric(series string, atLeast float64) {
	n.t.Helper()
	await(n.t, fmt.Sprint(series, " to reach ", atLeast), func() bool { return n.metric(series) >= atLeast })
}

func (n notifier) awaitLog(words string) {
	n.t.Helper()
	await(n.t, words, func() bool { return strings.Contains(n.Stderr(), words) })
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testenv.Eventually(t, what, func() error {
		if !holds() {
			return io.ErrNoProgress
		}
		return nil
	})
}

func get(url string) (string, error) {
	resp, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, body)
	}
	return string(body), err
}

func (r *rig) publish(t events.Type, data events.Data) {
	r.t.Helper()
	data.Cluster, data.ObservedAt = cmp.Or(data.Cluster, "default"), time.Now()
	e := events.New(rand.Text(), t, time.Now(), data)
	testenv.Eventually(r.t, "NATS to store an event", func() error {
		_, err := r.js.Publish(r.t.Context(), e.NATSSubject(), must(json.Marshal(e))(r.t))
		return err
	})
}

// podOf is an event's data about one pod of a task, which is named "namespace/name".
func podOf(task string, rank int, state events.State, code events.CauseCode) events.Data {
	namespace, name, _ := strings.Cut(task, "/")
	pod := fmt.Sprint(name, "-", rank)
	d := events.Data{
		Namespace: namespace, Pod: &events.Pod{UID: namespace + pod, Name: pod, State: state},
		Task: &events.Task{TaskRef: events.TaskRef{ID: namespace + "-" + name, Kind: "Job", Name: name, Attempt: 1}, State: events.StateRunning},
	}
	if code != "" {
		d.Cause = &events.Cause{Code: code, Fault: events.FaultUser, Summary: "It went wrong.", Pod: pod, At: time.Now()}
	}
	return d
}

func (r *rig) fail(task string) {
	r.publish(events.PodFailed, podOf(task, 0, events.StateFailed, events.CauseExitCode))
}

func (r *rig) stick(task string) {
	r.publish(events.PodStuck, podOf(task, 0, events.StateStuck, events.CauseVolume))
}

func (r *rig) mend(task string) {
	r.publish(events.PodRunning, podOf(task, 0, events.StateRunning, ""))
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
