package deployment

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

// Logf adds a line to timeline.log, which says when each fault began and ended. It is kept with the processes' logs.
func (d *Deployment) Logf(format string, args ...any) {
	timeline := openLog(d.t, d.logDir, "timeline")
	defer timeline.Close()
	_, _ = fmt.Fprintln(timeline, time.Now().UTC().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// newLogDir returns a directory that is removed only if the test passes.
func newLogDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "taskwire-chaos-")
	must(t, err)
	t.Cleanup(func() {
		checkLogsForRaces(t, dir)
		if t.Failed() {
			t.Logf("the logs, the timeline of faults and the evidence are in %s", dir)
		} else {
			_ = os.RemoveAll(dir)
		}
	})
	return dir
}

// checkLogsForRaces fails the test if a process that was built with the race detector has reported a race.
func checkLogsForRaces(t *testing.T, dir string) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.log"))
	must(t, err)
	for _, path := range paths {
		log, err := os.ReadFile(path)
		must(t, err)
		testenv.CheckNoRace(t, filepath.Base(path), string(log))
	}
}

// openLog opens a log for appending, so that a process that is restarted keeps one log.
func openLog(t *testing.T, dir, name string) *os.File {
	file, err := os.OpenFile(logPath(dir, name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(t, err)
	return file
}

func logPath(dir, name string) string { return filepath.Join(dir, name+".log") }
