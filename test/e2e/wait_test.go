package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestWaitOutlastsTheArchiverAndPassesOverAnEarlierTaskOfItsName(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-a-pipeline"
	natsURL, address := testenv.NATS(t).URL(), testenv.FreeAddr(t)
	archiverArgs := []string{
		"archiver", "--nats-url", natsURL, "--database-url", testenv.Postgres(t), "--listen", address,
		"--api-token", token,
	}
	startWait := func(args ...string) *testenv.Process {
		env := []string{"TASKWIRE_SERVER=" + address, "TASKWIRE_TOKEN=" + token}
		return testenv.StartEnv(t, env, append([]string{"wait"}, args...)...)
	}
	wantExit := func(p *testenv.Process, status int, phrase string) {
		t.Helper()
		got := p.Wait()
		if printed := p.Stdout() + p.Stderr(); got != status || !strings.Contains(printed, phrase) {
			t.Errorf("exit %d, want %d and %q:\n%s", got, status, phrase, printed)
		}
	}

	archiver := testenv.Start(t, archiverArgs...)
	byID, interrupted := startWait("first"), startWait("never")
	awaitText(t, byID.Stderr, "no such task is on record yet")
	awaitText(t, interrupted.Stderr, "no such task is on record yet")
	interrupted.Stop()
	wantExit(interrupted, 1, "a signal ended the wait")
	wantExit(startWait("first", "--token", "not-the-right-token"), 2, "TASKWIRE_TOKEN")

	service{Process: archiver, address: address}.awaitReady(t)
	h := &history{t: t, js: must(jetstream.New(connectNATS(t, natsURL)))(t)}
	first := runningTask("Job", "train", "", time.Now().Add(-time.Hour))
	first.ID = "first"
	first.State = events.StateSucceeded
	first.DeletedAt = time.Now()
	h.publish(time.Now(), "ml", events.TaskDeleted, events.Data{Task: first})
	wantExit(byID, 0, "It succeeded.")

	// The Job is created again, but its events come only once the archiver has been killed.
	second := runningTask("Job", "train", "", time.Now())
	byName := startWait("job/train", "-o", "json")
	testenv.Eventually(t, "the wait to see the deleted task", func() error {
		h.publish(time.Now(), "", events.WatcherHeartbeat, events.Data{Watcher: &events.Watcher{Name: "w"}})
		if !strings.Contains(byName.Stderr(), "was deleted") {
			return errors.New("only: " + byName.Stderr())
		}
		return nil
	})
	archiver.Kill()
	awaitText(t, byName.Stderr, "cannot reach an archiver")
	second.State = events.StateFailed
	cause := &events.Cause{Code: events.CauseNodeLost, Fault: events.FaultInfrastructure, Summary: "It was lost."}
	h.publish(time.Now(), "ml", events.TaskFailed, events.Data{Task: second, Cause: cause})
	testenv.Start(t, archiverArgs...)
	wantExit(byName, 11, `"summary":"It was lost."`)
}
