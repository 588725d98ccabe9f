// Package corpus gives tests the recordings in testdata/corpus.
package corpus

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/replay/recording"
)

// Case is a recording and its right reading.
type Case struct {
	Name, Path string
	Items      []recording.Item
	Want       Reading
}

// Reading is what a recording should give. What is nil or empty is not judged.
type Reading struct {
	About       string
	Pods, Tasks map[string]Outcome
	Never       []string
	Alerts      *struct {
		Opened int
		Cause  string
	}
}

// Outcome is the last word on a pod or a task.
type Outcome struct {
	State, Cause string
	ExitCode     *int
}

// Dir is where the recordings are.
func Dir() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..", "testdata", "corpus")
}

// Each runs a subtest for every recording.
func Each(t *testing.T, test func(*testing.T, Case)) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(Dir(), "*.jsonl"))
	if len(paths) == 0 {
		t.Fatalf("no recordings in %s", Dir())
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl")
		t.Run(name, func(t *testing.T) { test(t, Load(t, name)) })
	}
}

// Load reads one recording.
func Load(t testing.TB, name string) Case {
	t.Helper()
	c := Case{Name: name, Path: filepath.Join(Dir(), name+".jsonl")}
	lines, err := os.ReadFile(c.Path)
	if err == nil {
		err = recording.Read(name, bytes.NewReader(lines), func(item recording.Item) { c.Items = append(c.Items, item) })
	}
	if err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile(filepath.Join(Dir(), name+".want.json"))
	if err == nil {
		dec := json.NewDecoder(bytes.NewReader(want))
		dec.DisallowUnknownFields()
		err = dec.Decode(&c.Want)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Interleave keeps the order within each kind and changes that between kinds:
// finely for some seeds, and by whole watches for others.
func Interleave(items []recording.Item, seed uint64) []recording.Item {
	var watches [][]recording.Item
	index := map[string]int{}
	for _, item := range items {
		kind := fmt.Sprintf("%T", item.Object)
		if _, ok := index[kind]; !ok {
			index[kind], watches = len(watches), append(watches, nil)
		}
		watches[index[kind]] = append(watches[index[kind]], item)
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	var mixed []recording.Item
	for len(mixed) < len(items) {
		i := rng.IntN(len(watches))
		n := min(len(watches[i]), []int{1, 1 + rng.IntN(8), len(items)}[seed%3])
		mixed, watches[i] = append(mixed, watches[i][:n]...), watches[i][n:]
	}
	return mixed
}
