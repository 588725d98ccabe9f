package deployment

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/taskwire/taskwire/test/chaos/check"
)

const (
	// progressTimeout is how long Verify waits for the number of problems to fall. It exceeds the longest delay that
	// the product documents, which is a little over a minute for a task whose owner was never seen.
	progressTimeout = 90 * time.Second
	// recheckInterval spaces the checks out, because each one takes CPU from the services that it is waiting for.
	recheckInterval = 2 * time.Second
)

// LossPolicy says whether a scenario may lose events.
type LossPolicy int

const (
	// AllowNoLoss makes every lost event a problem.
	AllowNoLoss LossPolicy = iota
	// AllowLossInGaps accepts a loss inside a reported gap, if the API server's history was really gone.
	AllowLossInGaps
)

// Verify runs the checker, prints the run's figures, and fails the test if there is any problem. The workload must
// have finished.
func (d *Deployment) Verify(policy LossPolicy) {
	d.t.Helper()
	d.AwaitHealthy()
	evidence, report := d.checkUntilSettled(policy)

	ledger := evidence.Ledger
	fmt.Printf("workload: %d changes, %d of them settled by reading back\n", ledger.Writes, ledger.ReadBack)
	fmt.Println(report.Summary())

	if report.ProblemCount() > 0 {
		d.t.Errorf("the checker found:\n%s", report.Describe(5))
		d.saveEvidence(evidence, report)
	}
	if report.Expected == 0 || report.Terms == 0 {
		d.t.Error("the run proves nothing: no event was expected, or the stream does not say who wrote it")
	}
}

// checkUntilSettled runs the checker until it finds no problem, or until the number of problems has stopped falling.
// One check is not enough, because an event that is only late looks the same as one that is lost.
func (d *Deployment) checkUntilSettled(policy LossPolicy) (check.Evidence, *check.Report) {
	fewestProblems := math.MaxInt
	var improvedAt time.Time
	for {
		evidence := d.collectEvidence(policy)
		report := check.Run(evidence)
		if problems := report.ProblemCount(); problems < fewestProblems {
			fewestProblems = problems
			improvedAt = time.Now()
		}
		if fewestProblems == 0 || time.Since(improvedAt) >= progressTimeout {
			return evidence, report
		}
		time.Sleep(recheckInterval)
	}
}

func (d *Deployment) collectEvidence(policy LossPolicy) check.Evidence {
	evidence := check.Evidence{
		Ledger:              d.Driver.Ledger(),
		HistoryLost:         d.HistoryLost.all(),
		NotifierInterrupted: d.NotifierInterrupted.all(),
		Republications:      d.republications,
		AllowNoLoss:         policy == AllowNoLoss,
	}
	var republishedTasks []string
	for _, republication := range d.republications {
		republishedTasks = append(republishedTasks, republication.Tasks...)
	}
	evidence.Archive = d.readArchive(republishedTasks)
	evidence.Calls = d.Webhook.acceptedCalls()

	// The stream is read last, so that it has every event that the archive and the webhook have.
	d.AwaitRecorder()
	evidence.Stream = d.Recorder.Messages()
	return evidence
}

// readArchive waits until the archive can be read. See [check.ReadArchive] for inFull.
func (d *Deployment) readArchive(inFull []string) (archive check.Archive) {
	archiverURL := "http://" + d.Archivers[0].httpAddress
	d.Await("the archive to be read", func() (err error) {
		archive, err = check.ReadArchive(d.t.Context(), d.Postgres.directURL(), archiverURL, inFull)
		return err
	})
	return archive
}

// saveEvidence writes all of the problems, and what they were found in, next to the logs.
func (d *Deployment) saveEvidence(evidence check.Evidence, report *check.Report) {
	allProblems := report.Describe(math.MaxInt)
	must(d.t, os.WriteFile(filepath.Join(d.logDir, "problems.txt"), []byte(allProblems), 0o600))
	saveJSONLines(d, "stream", evidence.Stream)
	saveJSONLines(d, "ledger", evidence.Ledger.Objects)
	saveJSONLines(d, "webhook", evidence.Calls)
}

func saveJSONLines[T any](d *Deployment, name string, values []T) {
	file := openLog(d.t, d.logDir, name)
	defer file.Close()
	encoder := json.NewEncoder(file)
	for _, value := range values {
		must(d.t, encoder.Encode(value))
	}
}
