package teams

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

var pythonSeed = flag.Uint64("seed", 1, "chooses the changes and the kills in the Python example's test")

func TestThePythonExampleStaysTrueThroughKills(t *testing.T) {
	t.Parallel()
	const rounds, changesPerRound = 10, 500
	t.Logf("seed %d", *pythonSeed)
	random := rand.New(rand.NewPCG(*pythonSeed, 0))
	rig := newPythonRig(t)
	changes := newRandomChanges(random)

	// These come first, so that the example has more than one page to load.
	for range 1100 {
		rig.client.publish(changes.newTask())
	}
	rig.startArchiver()
	rig.startExample()
	rig.awaitEqualTables()
	rig.awaitLoads(1)

	for round := range rounds {
		// Both are at work again before the next kill, which comes in the midst of the changes.
		rig.awaitProgress(func() { rig.client.publish(changes.next()) })
		killAt := random.IntN(changesPerRound)
		for i := range changesPerRound {
			rig.client.publish(changes.next())
			if i != killAt {
				continue
			}
			// Taking turns makes sure that each is killed, whatever the seed.
			if round%2 == 0 || random.IntN(2) == 0 {
				rig.killAndRestartExample()
			}
			if round%2 == 1 {
				rig.archiver.Kill()
				rig.startArchiver()
			}
		}
	}
	rig.awaitEqualTables()
	// Loading again would have hidden whatever the stream had missed.
	rig.awaitLoads(1)

	// The archiver stops quickly although a stream is open. Its database is then emptied and filled again, which
	// overtakes the example's cursor.
	stopping := time.Now()
	if code := rig.archiver.Stop(); code != 0 || time.Since(stopping) > 5*time.Second {
		t.Errorf("on SIGTERM the archiver exited with %d after %s", code, time.Since(stopping))
	}
	must(rig.db.Exec(t.Context(), `DROP SCHEMA taskwire CASCADE`))(t)
	rig.client.publish(changes.newTask())
	rig.startArchiver()
	rig.awaitEqualTables()
	rig.awaitLoads(2)

	rig.token = "a-token-that-nobody-has"
	rig.killAndRestartExample()
	if code := rig.example.Wait(); code == 0 || !strings.Contains(rig.example.Stderr(), "TASKWIRE_TOKEN") {
		t.Errorf("with a wrong token the example exited with %d: %s", code, rig.example.Stderr())
	}
}
