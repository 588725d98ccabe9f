package storm

import (
	"fmt"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/test/chaos/rig"
)

func killPostgres(t *turn) {
	t.Postgres.Kill()
	t.hold(0.2, 2)
	t.Postgres.Start()
}

func killNATSLeader(t *turn) {
	var leader *rig.Process
	t.Await("the stream to have a leader", func() (err error) {
		leader, err = t.NATS.Leader()
		return err
	})
	t.killNATS(leader)
}

func killAnyNATS(t *turn) { t.killNATS(t.NATS.Servers[t.rand.IntN(len(t.NATS.Servers))]) }

// killNATS lasts until the election is over: nothing is acknowledged before.
func (t *turn) killNATS(server *rig.Process) {
	t.Note("killing %s", server.Name)
	t.kill(server)
	t.Await("the NATS cluster to be whole", t.NATS.Whole)
}

// restartAPI compacts in between every other time, which leaves nothing to list
// at an old version.
func (t *turn) restartAPI(stop func(part string)) {
	defer t.HistoryLost.Begin()()
	stop(kube.APIServer)
	if t.rand.IntN(2) == 0 {
		compact(t)
	}
	t.Kube.StartPart(kube.APIServer)
}

func compact(t *turn) {
	defer t.HistoryLost.Begin()()
	t.Await("etcd to compact", t.Kube.Compact)
}

// fullStream limits the stream to half of what it holds, and at most to 32 MiB,
// until new messages have pushed old ones out.
func fullStream(t *turn) {
	t.AwaitHealth()
	t.AwaitDelivery()
	t.AwaitArchive()
	t.CatchUp()
	before := t.Stream()
	limit := min(int64(before.State.Bytes/2), 32<<20)
	t.Note("limiting the stream to %d bytes", limit)
	t.Await("the limit to be set", func() error { return t.NATS.SetMaxBytes(limit) })
	cut := t.Stream().State.FirstSeq
	t.hold(3, 6)
	t.Await("the full stream to discard", func() error {
		if first := t.Stream().State.FirstSeq; first <= cut {
			return fmt.Errorf("it still begins at %d", first)
		}
		return nil
	})
	t.Await("the limit to be lifted", func() error { return t.NATS.SetMaxBytes(before.Config.MaxBytes) })
}
