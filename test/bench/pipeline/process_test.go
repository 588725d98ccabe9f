//go:build bench

package pipeline

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

// The import paths of the programs that the benchmarks run.
const (
	taskwirePackage = "github.com/taskwire/taskwire/cmd/taskwire"
	profiledPackage = "github.com/taskwire/taskwire/test/bench/profiled"
	baselinePackage = "github.com/taskwire/taskwire/test/bench/baseline"
	natsPackage     = "github.com/nats-io/nats-server/v2"
)

// The fields of /proc/PID/status that the benchmarks read.
const (
	peakResident = "VmHWM"
	anonResident = "RssAnon" // Heap and stacks.
	fileResident = "RssFile" // Pages of the binary.
)

// buildOnce builds a package as scripts/build would, unless it is built already, and returns the binary's path.
func buildOnce(t *testing.T, pkg string) string {
	path := filepath.Join(binDir, strings.ReplaceAll(pkg, "/", "_"))
	if _, err := os.Stat(path); err == nil {
		return path
	}

	build := exec.Command("go", "build", "-trimpath", "-tags", "bench,timetzdata",
		"-gcflags", "all=-dwarf=false", "-ldflags", "-s -w", "-o", path, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", pkg, err, out)
	}
	return path
}

// process is a running program whose time, CPU and memory can be measured.
type process struct {
	*testenv.Process
	cmd       *exec.Cmd
	startedAt time.Time
	// address is where a Taskwire service serves /readyz and /metrics. It is empty for other programs.
	address string
}

func startProcess(t *testing.T, pkg string, args ...string) *process {
	cmd := exec.Command(buildOnce(t, pkg), args...)
	cmd.Env = []string{"PROFILES=" + *profiles}

	startedAt := time.Now()
	return &process{Process: testenv.StartCmd(t, cmd), cmd: cmd, startedAt: startedAt}
}

// servicePackage returns the taskwire to measure, which has a profiler only if profiles were asked for.
func servicePackage() string {
	if *profiles != "" {
		return profiledPackage
	}
	return taskwirePackage
}

// fromNow is the resource version with which the bare watch starts at the present.
const fromNow = "0"

// startBaseline runs test/bench/baseline, which describes the arguments.
func startBaseline(t *testing.T, args ...string) *process {
	return startProcess(t, baselinePackage, args...)
}

// waitForOutput waits until the process has printed word, and returns the time since its start.
func (p *process) waitForOutput(t *testing.T, word string) time.Duration {
	waitFor(t, word, func() bool { return strings.Contains(p.Stdout(), word) })
	return time.Since(p.startedAt)
}

// waitUntilReady waits until a service is ready, and returns the time since its start.
func (p *process) waitUntilReady(t *testing.T) time.Duration {
	waitFor(t, "readiness", func() bool {
		_, ok := p.get("/readyz")
		return ok
	})
	return time.Since(p.startedAt)
}

// get fetches a path from a service, and reports whether the answer was 200 OK.
func (p *process) get(path string) (body string, ok bool) {
	response, err := http.Get("http://" + p.address + path)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body))), response.StatusCode == http.StatusOK
}

// cpuSeconds returns the user and system time that the process has used so far.
func (p *process) cpuSeconds() float64 {
	const (
		// The indexes count from the ")" that ends the command's name, because the name may contain spaces.
		utimeIndex     = 12
		stimeIndex     = 13
		ticksPerSecond = 100
	)

	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')'):])
	userTicks := must(strconv.Atoi(fields[utimeIndex]))
	systemTicks := must(strconv.Atoi(fields[stimeIndex]))
	return float64(userTicks+systemTicks) / ticksPerSecond
}

// megabytes reads a memory field of /proc/PID/status, in millions of bytes.
func (p *process) megabytes(field string) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())))
	match := regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)
	kibibytes := must(strconv.ParseFloat(string(match[1]), 64))
	return kibibytes * 1024 / 1e6
}

// peakPrivateMegabytes is the peak of resident memory without the binary's pages, which the kernel can drop and share.
func (p *process) peakPrivateMegabytes() float64 {
	return p.megabytes(peakResident) - p.megabytes(fileResident)
}
