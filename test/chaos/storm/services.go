package storm

import (
	"errors"
	"slices"
	"syscall"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/test/chaos/rig"
)

// How many seconds a silent leader keeps its place.
const watcherLease, notifierLease, archiverLease = 15, 10, 3

// elected is a service of which one replica leads.
type elected struct {
	replicas rig.Service
	lease    float64
}

// faults has partitions both shorter and longer than the lease.
func (e elected) faults() []fault {
	return []fault{
		{"kill", func(t *turn) { t.kill(e.leader(t).Process) }},
		{"terminate", e.terminate},
		{"pause", e.pause},
		{"lost-ack", func(t *turn) { t.loseAnswers(e.leader(t).ToNATS) }},
		{"nats-hang", func(t *turn) { t.disturb(e.leader(t).ToNATS, testenv.Hang, 2, e.lease+5) }},
		{"nats-partition", func(t *turn) { t.disturb(e.leader(t).ToNATS, testenv.Refuse, 2, e.lease+5) }},
	}
}

func (e elected) leader(t *turn) *rig.Replica {
	leader, _ := t.Roles(e.replicas)
	t.Note("%s leads", leader.Name)
	return leader
}

func (e elected) killStandby(t *turn) {
	_, standby := t.Roles(e.replicas)
	t.kill(standby.Process)
}

func (e elected) terminate(t *turn) {
	leader := e.leader(t)
	leader.Terminate()
	leader.Start()
}

// pause wakes the old leader only once its successor is at work.
func (e elected) pause(t *turn) {
	leader, standby := t.Roles(e.replicas)
	leader.Signal(syscall.SIGSTOP)
	defer leader.Signal(syscall.SIGCONT)
	t.hold(e.lease, e.lease+1)
	t.Await("a successor to the paused "+leader.Name, standby.Leads)
	t.hold(0.5, 1.5)
}

func pauseArchiver(t *turn) {
	archiver := t.Archivers[t.rand.IntN(2)]
	archiver.Signal(syscall.SIGSTOP)
	defer archiver.Signal(syscall.SIGCONT)
	t.hold(archiverLease+1, archiverLease+4)
}

// toPostgres is both archivers' link, since either may be the one that writes.
func toPostgres(t *turn) rig.Link {
	return slices.Concat(t.Archivers[0].ToPostgres, t.Archivers[1].ToPostgres)
}

func (t *turn) kill(processes ...*rig.Process) {
	for _, p := range processes {
		p.Kill()
	}
	t.hold(0.2, 2)
	for _, p := range processes {
		p.Start()
	}
}

func (t *turn) disturb(link rig.Link, how testenv.Fault, shortest, longest float64) {
	link.Set(how)
	defer link.Set(testenv.Healthy)
	t.hold(shortest, longest)
}

func (t *turn) loseAnswers(link rig.Link) {
	before := link.Lost()
	link.Set(testenv.LoseAnswers)
	defer link.Set(testenv.Healthy)
	t.Await("an answer to be lost", func() error {
		if link.Lost() == before {
			return errors.New("none has come")
		}
		return nil
	})
	t.hold(0.5, 4)
}
