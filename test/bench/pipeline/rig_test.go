//go:build bench

// Package pipeline measures the watcher and the notifier beside their baselines.
// docs/performance.md has the method. It reads /proc, so it needs Linux.
package pipeline

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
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

var (
	rounds   = flag.Int("rounds", 5, "how often to repeat each measurement")
	profiles = flag.String("profiles", "", "an absolute `directory` for CPU and heap profiles of the services")
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var programs string

func TestMain(m *testing.M) {
	programs = must(os.MkdirTemp("", "taskwire-bench"))
	defer os.RemoveAll(programs)
	m.Run()
}

// program builds a package once, as scripts/build would, and returns the binary.
func program(t *testing.T, pkg string) string {
	path := filepath.Join(programs, strings.ReplaceAll(pkg, "/", "_"))
	if _, err := os.Stat(path); err != nil {
		build := exec.Command("go", "build", "-trimpath", "-tags", "bench,timetzdata", "-ldflags", "-s -w", "-o", path, pkg)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("build %s: %v\n%s", pkg, err, out)
		}
	}
	return path
}

type process struct {
	*testenv.Process
	began   time.Time
	address string
}

func start(t *testing.T, pkg string, args ...string) *process {
	cmd := exec.Command(program(t, pkg), args...)
	cmd.Env = []string{"PROFILES=" + *profiles}
	return &process{began: time.Now(), Process: testenv.StartCmd(t, cmd)}
}

func baseline(t *testing.T, kind, kubeconfig string) *process {
	return start(t, "github.com/taskwire/taskwire/test/bench/baseline", kind, kubeconfig)
}

// waitFor polls, so it must be cheap.
func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(max(5*time.Millisecond, time.Since(began)/200)) {
		if time.Since(began) > 10*time.Minute {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func (p *process) waitToPrint(t *testing.T, word string) time.Duration {
	waitFor(t, word, func() bool { return strings.Contains(p.Stdout(), word) })
	return time.Since(p.began)
}

func (p *process) get(path string) (body string, ok bool) {
	response, err := http.Get("http://" + p.address + path)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body))), response.StatusCode == http.StatusOK
}

func (p *process) waitUntilReady(t *testing.T) time.Duration {
	waitFor(t, "readiness", func() bool { _, ok := p.get("/readyz"); return ok })
	return time.Since(p.began)
}

// cpu is the seconds of user and system time that the process has had.
func (p *process) cpu() float64 {
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')'):])
	return float64(must(strconv.Atoi(fields[12]))+must(strconv.Atoi(fields[13]))) / 100
}

// megabytes reads VmHWM, the peak of resident memory, VmRSS, its present size, or the like.
func (p *process) megabytes(field string) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())))
	return must(strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)) * 1024 / 1e6
}

// peakPrivate leaves out the pages of the binary, which the kernel can drop and share.
func (p *process) peakPrivate() float64 { return p.megabytes("VmHWM") - p.megabytes("RssFile") }

// bus is a nats-server of its own process, which syncs every write to its files.
type bus struct {
	*process
	jetstream.JetStream
	url string
}

func startNATS(t *testing.T) *bus {
	dir, address := t.TempDir(), testenv.FreeAddr(t)
	config := filepath.Join(dir, "nats.conf")
	check(os.WriteFile(config, fmt.Appendf(nil, "listen: %q\njetstream { store_dir: %q, max_file_store: 64GB, sync_interval: always }\n", address, dir), 0o600))
	b := &bus{process: start(t, "github.com/nats-io/nats-server/v2", "-c", config), url: "nats://" + address}
	var nc *nats.Conn
	testenv.Eventually(t, "NATS", func() (err error) { nc, err = nats.Connect(b.url); return err })
	t.Cleanup(nc.Close)
	b.JetStream = must(jetstream.New(nc))
	return b
}

// service starts one of Taskwire's, with its default settings but for args.
func (b *bus) service(t *testing.T, args ...string) *process {
	pkg, address := "github.com/taskwire/taskwire/cmd/taskwire", testenv.FreeAddr(t)
	if *profiles != "" {
		pkg = "github.com/taskwire/taskwire/test/bench/profiled"
	}
	p := start(t, pkg, append(args, "--nats-url", b.url, "--listen", address)...)
	p.address = address
	return p
}

func (b *bus) watcher(t *testing.T, kubeconfig string) *process {
	return b.service(t, "watcher", "--kubeconfig", kubeconfig, "--lease-name", "bench-"+strconv.FormatInt(time.Now().UnixNano(), 36))
}

// count is how many stored messages match a subject.
func (b *bus) count(t *testing.T, subject string) (n int) {
	stream := must(b.Stream(t.Context(), events.Stream))
	for _, some := range must(stream.Info(t.Context(), jetstream.WithSubjectFilter(subject))).State.Subjects {
		n += int(some)
	}
	return n
}

// figures gathers the rounds' values under their names.
type figures struct {
	names  []string
	values map[string][]float64
}

// inRounds runs a measurement several times, and logs each figure's median and range.
func inRounds(t *testing.T, n int, measure func(t *testing.T, f *figures)) {
	f := &figures{values: map[string][]float64{}}
	for round := range n {
		t.Run(strconv.Itoa(round+1), func(t *testing.T) { measure(t, f) })
	}
	for _, name := range f.names {
		values := f.values[name]
		t.Logf("%-62s %9.5g  (%.5g to %.5g)", name, quantile(values, 0.5), slices.Min(values), slices.Max(values))
	}
}

func (f *figures) add(name string, value float64) {
	if f.values[name] == nil {
		f.names = append(f.names, name)
	}
	f.values[name] = append(f.values[name], value)
}

// compare adds ours, the baseline's and their ratio.
func (f *figures) compare(name string, ours float64, baseline string, theirs float64) {
	f.add(name, ours)
	f.add(name+": "+baseline, theirs)
	f.add(name+": ratio", ours/theirs)
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}
