package storm

// This file holds the faults of the servers that Taskwire depends on.

import (
	"fmt"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/test/chaos/deployment"
)

// fullStreamMaxBytes is the highest limit that fillStream sets.
const fullStreamMaxBytes = 32 << 20

func killPostgres(in *injector) {
	in.Postgres.Kill()
	in.waitSeconds(0.2, 2)
	in.Postgres.Start()
}

func fillPostgresDisk(in *injector) {
	repair := in.FillPostgresDisk()
	in.waitSeconds(2, 5)
	repair()
}

// hangWebhook leaves requests unanswered, sometimes for longer than the notifier's time-out of 15 seconds. The notifier
// cannot know that such a request arrived, so it may send the event again.
func hangWebhook(in *injector) {
	endSpan := in.NotifierInterrupted.Begin()
	defer endSpan()
	in.breakWebhook(deployment.StatusHang, 8, 22)
}

func awaitNATSLeader(in *injector) (leader *deployment.Process) {
	in.Await("the stream to have a leader", func() (err error) {
		leader, err = in.NATS.Leader()
		return err
	})
	return leader
}

// fillNATSLeadersDisk returns only when the servers are in sync again, for the same reason as killNATSServer.
func fillNATSLeadersDisk(in *injector) {
	leader := awaitNATSLeader(in)
	in.Logf("filling the disk of %s", leader.Name)
	repair := in.FillNATSDisk(leader)
	in.waitSeconds(2, 5)
	repair()
	in.AwaitNATSInSync()
}

func killNATSLeader(in *injector) { killNATSServer(in, awaitNATSLeader(in)) }

func killRandomNATSServer(in *injector) {
	servers := in.NATS.Servers
	killNATSServer(in, servers[in.rand.IntN(len(servers))])
}

// killNATSServer returns only when the servers are in sync again. NATS acknowledges nothing until it has elected a
// leader, so the election is part of the time in which the notifier is interrupted.
func killNATSServer(in *injector, server *deployment.Process) {
	in.Logf("killing %s", server.Name)
	in.killAndRestart(server)
	in.AwaitNATSInSync()
}

// restartAPIServer stops the API server with the given function, and starts it again. Half of the time it compacts etcd
// in between, so that a watcher cannot even list at an old resourceVersion.
func restartAPIServer(in *injector, stop func(part string)) {
	in.restartOrHang.Lock()
	defer in.restartOrHang.Unlock()
	endSpan := in.HistoryLost.Begin()
	defer endSpan()

	stop(kube.APIServer)
	if in.rand.IntN(2) == 0 {
		compactEtcd(in)
	}
	in.Kube.StartPart(kube.APIServer)
}

func compactEtcd(in *injector) {
	endSpan := in.HistoryLost.Begin()
	defer endSpan()
	in.Await("etcd to compact", in.Kube.Compact)
}

// fillStream limits the stream to half of what it holds, until new messages have pushed old ones out.
func fillStream(in *injector) {
	// Every reader must be up to date, or the limit could discard messages that it has not read.
	// Health is checked last too: a leader can step aside meanwhile, and then reads the stream anew.
	in.AwaitHealthy()
	in.AwaitWebhook()
	in.AwaitArchive()
	in.AwaitRecorder()
	in.AwaitHealthy()

	original := in.AwaitStreamInfo()
	limit := min(int64(original.State.Bytes/2), fullStreamMaxBytes)
	in.Logf("limiting the stream to %d bytes", limit)
	in.Await("the limit to be set", func() error { return in.NATS.SetMaxBytes(limit) })

	// Setting the limit has already discarded messages. Only a later discard shows that the full stream takes writes.
	firstSeqAtLimit := in.AwaitStreamInfo().State.FirstSeq
	in.waitSeconds(3, 6)
	in.Await("the full stream to discard", func() error {
		if firstSeq := in.AwaitStreamInfo().State.FirstSeq; firstSeq <= firstSeqAtLimit {
			return fmt.Errorf("it still begins at %d", firstSeq)
		}
		return nil
	})

	in.Await("the limit to be lifted", func() error { return in.NATS.SetMaxBytes(original.Config.MaxBytes) })
}
