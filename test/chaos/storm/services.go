package storm

// This file holds the faults of Taskwire's own services, and of their connections.

import (
	"slices"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/test/chaos/deployment"
)

// These say how long each service's active replica can be silent before the other one takes over.
const (
	watcherLeaseSeconds  = 15
	notifierLeaseSeconds = 10
	archiverLeaseSeconds = 3
)

// electedService is a service with a leader and a standby, which means the watcher or the notifier.
type electedService struct {
	replicas     deployment.Service
	leaseSeconds float64
}

// awaitLeader returns the leader, and names it in the timeline.
func (s electedService) awaitLeader(in *injector) *deployment.Replica {
	leader, _ := in.AwaitLeader(s.replicas)
	in.Logf("%s leads", leader.Name)
	return leader
}

func (s electedService) killLeader(in *injector) {
	in.killAndRestart(s.awaitLeader(in).Process)
}

func (s electedService) killStandby(in *injector) {
	_, standby := in.AwaitLeader(s.replicas)
	in.killAndRestart(standby.Process)
}

func (s electedService) terminateLeader(in *injector) {
	leader := s.awaitLeader(in)
	leader.Terminate()
	leader.Start()
}

// pauseLeader freezes the leader until its successor is at work. The old leader then resumes in the middle of whatever
// it was doing, and must not write to the stream.
func (s electedService) pauseLeader(in *injector) {
	leader, standby := in.AwaitLeader(s.replicas)
	leader.Pause()
	defer leader.Resume()

	in.waitSeconds(s.leaseSeconds, s.leaseSeconds+1)
	in.Await("a successor to the paused "+leader.Name, standby.CheckLeader)
	in.waitSeconds(0.5, 1.5)
}

func (s electedService) loseLeaderAcks(in *injector) {
	in.loseAnswers(s.awaitLeader(in).ToNATS)
}

// breakLeaderNATS breaks the leader's connections to NATS, for a time that may be shorter or longer than its lease.
func (s electedService) breakLeaderNATS(in *injector, fault testenv.Fault) {
	in.breakProxies(s.awaitLeader(in).ToNATS, fault, 2, s.leaseSeconds+5)
}

// breakLeaderAPIServer does the same to the leading watcher's connections to the API server.
func (s electedService) breakLeaderAPIServer(in *injector, fault testenv.Fault) {
	in.breakProxies(s.awaitLeader(in).ToAPIServer, fault, 2, s.leaseSeconds+5)
}

func randomArchiver(in *injector) *deployment.Replica {
	return in.Archivers[in.rand.IntN(len(in.Archivers))]
}

func killOneArchiver(in *injector) {
	in.killAndRestart(randomArchiver(in).Process)
}

func killBothArchivers(in *injector) {
	in.killAndRestart(in.Archivers[0].Process, in.Archivers[1].Process)
}

// pauseArchiver freezes an archiver for long enough that the other one takes over.
func pauseArchiver(in *injector) {
	archiver := randomArchiver(in)
	archiver.Pause()
	defer archiver.Resume()
	in.waitSeconds(archiverLeaseSeconds+1, archiverLeaseSeconds+4)
}

func partitionArchiverFromNATS(in *injector) {
	in.breakProxies(randomArchiver(in).ToNATS, testenv.Refuse, 1, 6)
}

func losePostgresAnswers(in *injector) {
	in.loseAnswers(postgresProxies(in))
}

func hangPostgresConnections(in *injector) {
	in.breakProxies(postgresProxies(in), testenv.Hang, 1, 6)
}

// postgresProxies returns the proxies of both archivers, since either may be the one that is writing.
func postgresProxies(in *injector) deployment.Proxies {
	return slices.Concat(in.Archivers[0].ToPostgres, in.Archivers[1].ToPostgres)
}
