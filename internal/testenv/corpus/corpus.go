// Package corpus gives tests the recordings under testdata, and checks events against their readings.
package corpus

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/replay/recording"
)

// Case is a recording, and what Taskwire should make of it.
type Case struct {
	Name, Path string
	Items      []recording.Item
	Want       Reading
}

// Reading is the content of a recording's .want.json file. Tests do not check a field that is nil or empty.
type Reading struct {
	// About says what was done in the cluster.
	About string
	// Pods has outcomes by the pod's name, and Tasks by "Kind/name".
	Pods, Tasks map[string]Outcome
	// Nodes has, by name, how nodes end up.
	Nodes map[string]NodeOutcome
	// Mentions is a pattern that some cause's summary must match.
	Mentions string
	// Never lists the types of events, as "kind.verb", that must not be published.
	Never []string
	// Reasons are codes that some cause must list among the scheduler's reasons.
	Reasons []string
	// Alerts says how many alerts are opened, and with which cause code.
	Alerts *struct {
		Opened *int
		Cause  string
	}
}

// Outcome is what was last published about a pod or a task.
type Outcome struct {
	State, Cause, Fault string
	ExitCode, Rank      *int
	// Interruptions has the cause code of each of a task's interruptions, in order.
	Interruptions []string
}

// NodeOutcome is what was last published about a node.
type NodeOutcome struct {
	// Trouble says that it has a cause, and Mentions is a pattern for that cause's summary.
	Trouble  bool
	Mentions string
}

// Set is a directory of recordings under testdata. Its README says where they come from.
type Set string

// The sets of recordings.
const (
	// Kubelet was recorded from a real kubelet, with the built-in controllers.
	Kubelet Set = "corpus"
	// Operators was recorded from real operators.
	Operators Set = "operators"
	// Written was written after operators' source code and bug reports.
	Written Set = "written"
)

// Dir returns the directory of the set [Kubelet].
func Dir() string { return Kubelet.Dir() }

// Dir returns the set's directory.
func (s Set) Dir() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..", "testdata", string(s))
}

// Each runs a subtest for every recording of every set.
func Each(t *testing.T, test func(*testing.T, Case)) {
	t.Helper()
	for _, set := range []Set{Kubelet, Operators, Written} {
		set.Each(t, test)
	}
}

// Each runs a subtest for every recording in the set.
func (s Set) Each(t *testing.T, test func(*testing.T, Case)) {
	t.Helper()
	for _, name := range s.names(t) {
		t.Run(name, func(t *testing.T) { test(t, s.Load(t, name)) })
	}
}

// LoadAll reads every recording in the set.
func (s Set) LoadAll(t testing.TB) []Case {
	t.Helper()
	var cases []Case
	for _, name := range s.names(t) {
		cases = append(cases, s.Load(t, name))
	}
	return cases
}

func (s Set) names(t testing.TB) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(s.Dir(), "*.jsonl"))
	if len(paths) == 0 {
		t.Fatalf("no recordings in %s", s.Dir())
	}
	var names []string
	for _, path := range paths {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".jsonl"))
	}
	return names
}

// Load reads a recording of the set [Kubelet].
func Load(t testing.TB, name string) Case {
	t.Helper()
	return Kubelet.Load(t, name)
}

// Load reads NAME.jsonl and NAME.want.json.
func (s Set) Load(t testing.TB, name string) Case {
	t.Helper()
	path := filepath.Join(s.Dir(), name+".jsonl")
	items, err := readItems(name, path)
	if err != nil {
		t.Fatal(err)
	}
	want, err := readWant(filepath.Join(s.Dir(), name+".want.json"))
	if err != nil {
		t.Fatal(err)
	}
	return Case{Name: name, Path: path, Items: items, Want: want}
}

func readItems(name, path string) ([]recording.Item, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var items []recording.Item
	err = recording.Read(name, bytes.NewReader(content), func(item recording.Item) {
		items = append(items, item)
	})
	return items, err
}

func readWant(path string) (Reading, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Reading{}, err
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields() // A misspelled key would otherwise turn its check off.
	var want Reading
	err = decoder.Decode(&want)
	return want, err
}
