package corpus

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// Log is a lone pod's last lines, and what Taskwire should make of them.
type Log struct {
	Name, About, Log string
	ExitCode         int
	Fault            events.Fault
	Victim           bool
	// Says is a regular expression that the summary must match, in any case.
	Says string
}

// Lines returns the log as the watcher would read it.
func (l Log) Lines() []string { return strings.Split(l.Log, "\n") }

// LoadLogs reads testdata/logs/NAME.jsonl.
func LoadLogs(t testing.TB, name string) []Log {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(Set("logs").Dir(), name+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}

	var logs []Log
	for decoder := json.NewDecoder(bytes.NewReader(content)); decoder.More(); {
		var log Log
		if err := decoder.Decode(&log); err != nil {
			t.Fatal(err)
		}
		logs = append(logs, log)
	}
	return logs
}

// Gang is every rank's log and exit from one run of torchrun, into which a fault was injected.
type Gang struct {
	Name, About string
	Ranks       []Rank
	Want        struct {
		// Rank is the culprit's, or nil if no rank is to blame.
		Rank   *int
		Faults []events.Fault
		// Says is a regular expression that the task's summary must match, in any case.
		Says string
	}
}

// Rank is one pod of a gang. Its times are in seconds since the gang started.
type Rank struct {
	Rank     int
	IP       string
	Log      []TimedLine
	ExitCode int
	EndedAt  float64
	// DeletedAt is 0 unless its owner had to delete it.
	DeletedAt float64
}

// TimedLine is a line of a rank's log.
type TimedLine struct {
	At   float64
	Text string
}

// UnmarshalJSON reads the form [seconds, text].
func (l *TimedLine) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{&l.At, &l.Text})
}

// LoadGangs reads every gang in testdata/gangs.
func LoadGangs(t testing.TB) []Gang {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(Set("gangs").Dir(), "*.json"))
	if len(paths) == 0 {
		t.Fatal("there are no gangs")
	}

	gangs := make([]Gang, len(paths))
	for i, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(content, &gangs[i]); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		gangs[i].Name = strings.TrimSuffix(filepath.Base(path), ".json")
	}
	return gangs
}
