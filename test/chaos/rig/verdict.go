package rig

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// stalled outlasts the longest wait that the product documents: a little over a minute, for a task whose owner was never seen.
const stalled = 90 * time.Second

// Spans collects the times of some kind of fault.
type Spans struct {
	mu    sync.Mutex
	spans []check.Span
}

// Begin opens a span, and returns what closes it.
func (s *Spans) Begin() (end func()) {
	from := time.Now()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.spans = append(s.spans, check.Span{From: from, To: time.Now()})
	}
}

func (s *Spans) all() []check.Span {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.spans)
}

// Judge prints the run's figures and fails the test on any problem. The workload
// must have ended. What is merely late is not lost, so it asks the checker again
// until nothing is wrong, or it has stalled.
func (r *Rig) Judge(noExcuses bool) {
	r.t.Helper()
	r.AwaitHealth()
	var evidence check.Evidence
	var verdict *check.Verdict
	for fewest, improved := math.MaxInt, time.Now(); fewest > 0 && time.Since(improved) < stalled; {
		if verdict != nil {
			time.Sleep(2 * time.Second) // A verdict is costly, and competes with what it waits for.
		}
		evidence = r.evidence()
		evidence.NoExcuses = noExcuses
		if verdict = check.Judge(evidence); verdict.Count() < fewest {
			fewest, improved = verdict.Count(), time.Now()
		}
	}
	fmt.Printf("workload: %d changes, %d of them settled by reading back\n%s\n", evidence.Ledger.Writes, evidence.Ledger.Doubts, verdict.Figures())
	if verdict.Count() > 0 {
		r.t.Errorf("the checker found:\n%s", verdict.Describe(5))
		r.keep(evidence, verdict)
	}
	if verdict.Owed == 0 || verdict.Terms == 0 {
		r.t.Error("the run proves nothing: no event was owed, or the stream does not say who wrote it")
	}
}

func (r *Rig) evidence() check.Evidence {
	e := check.Evidence{Ledger: r.Driver.Ledger(), HistoryLost: r.HistoryLost.all(), Interruptions: r.Interruptions.all()}
	r.Await("the archive to be read", func() (err error) {
		e.Archive, err = check.ReadArchive(r.t.Context(), r.Postgres.server.URL())
		return err
	})
	e.Calls = r.Webhook.Calls()
	r.CatchUp() // Last, so that the copy holds whatever the others do.
	e.Stream = r.Tap.Messages()
	return e
}

func (r *Rig) keep(e check.Evidence, verdict *check.Verdict) {
	must(r.t, os.WriteFile(filepath.Join(r.logs, "problems.txt"), []byte(verdict.Describe(math.MaxInt)), 0o600))
	keepLines(r, "stream", e.Stream)
	keepLines(r, "ledger", e.Ledger.Objects)
	keepLines(r, "webhook", e.Calls)
}

func keepLines[T any](r *Rig, name string, values []T) {
	file := openLog(r.t, r.logs, name)
	defer file.Close()
	for _, value := range values {
		must(r.t, json.NewEncoder(file).Encode(value))
	}
}
