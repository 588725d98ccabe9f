package storm

// This file lists every fault. A seed's meaning depends on the order of the targets and of their faults, so a change
// to either changes the storm that every seed produces.

import (
	"net/http"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/test/chaos/deployment"
)

// target is a part of the deployment, with the faults that it can have.
type target struct {
	name   string
	faults []fault
	// passes is how often a round goes through the faults. A target with short faults has more passes, so that all
	// targets finish at about the same time.
	passes int
	// awaitRecovery waits until the target is working again after a fault.
	awaitRecovery func()
}

// fault is one way to break a target.
type fault struct {
	name string
	// inject breaks something, waits, and undoes the damage before it returns.
	inject func(*injector)
}

// concurrentTargets returns the targets that get their faults at the same time.
func concurrentTargets(d *deployment.Deployment) []target {
	return []target{
		watcherTarget(d),
		notifierTarget(d),
		archiverTarget(d),
		sinkTarget(d),
		natsTarget(d),
		apiServerTarget(d),
		podsTarget(),
	}
}

// solitaryTargets returns the targets that get their faults at the end of a round, while nothing else is broken.
func solitaryTargets(d *deployment.Deployment) []target {
	return []target{streamTarget(d), bystanderTarget()}
}

func watcherTarget(d *deployment.Deployment) target {
	watchers := electedService{replicas: d.Watchers, leaseSeconds: watcherLeaseSeconds}
	return target{
		name: "watcher",
		faults: append(leaderFaults(watchers),
			fault{"kill-standby", watchers.killStandby},
			fault{"api-hang", func(in *injector) { watchers.breakLeaderAPIServer(in, testenv.Hang) }},
			fault{"api-partition", func(in *injector) { watchers.breakLeaderAPIServer(in, testenv.Refuse) }},
		),
		passes:        1,
		awaitRecovery: func() { d.AwaitLeader(d.Watchers) },
	}
}

func notifierTarget(d *deployment.Deployment) target {
	notifiers := electedService{replicas: d.Notifiers, leaseSeconds: notifierLeaseSeconds}
	return target{
		name:          "notifier",
		faults:        interruptingNotifier(leaderFaults(notifiers)),
		passes:        1,
		awaitRecovery: func() { d.AwaitLeader(d.Notifiers) },
	}
}

// leaderFaults returns the faults that the watcher and the notifier have in common.
func leaderFaults(service electedService) []fault {
	return []fault{
		{"kill", service.killLeader},
		{"terminate", service.terminateLeader},
		{"pause", service.pauseLeader},
		{"lost-ack", service.loseLeaderAcks},
		{"nats-hang", func(in *injector) { service.breakLeaderNATS(in, testenv.Hang) }},
		{"nats-partition", func(in *injector) { service.breakLeaderNATS(in, testenv.Refuse) }},
	}
}

func archiverTarget(d *deployment.Deployment) target {
	return target{
		name: "archiver",
		faults: []fault{
			{"kill", killOneArchiver},
			{"kill-both", killBothArchivers},
			{"pause", pauseArchiver},
			{"nats-partition", partitionArchiverFromNATS},
			{"lost-ack", losePostgresAnswers},
			{"postgres-hang", hangPostgresConnections},
			{"kill-postgres", killPostgres},
			{"disk-full", fillPostgresDisk},
			{"republish", republish},
			{"republish-unread", republishUnread},
		},
		passes:        2,
		awaitRecovery: func() { d.Await("the archivers to be ready", d.Archivers.CheckReady) },
	}
}

func sinkTarget(d *deployment.Deployment) target {
	return target{
		name: "sink",
		faults: []fault{
			{"500", func(in *injector) { in.breakWebhook(http.StatusInternalServerError, 1, 4) }},
			{"429", func(in *injector) { in.breakWebhook(http.StatusTooManyRequests, 1, 4) }},
			{"hang", hangWebhook},
		},
		passes:        2,
		awaitRecovery: d.AwaitWebhook,
	}
}

func natsTarget(d *deployment.Deployment) target {
	return target{
		name: "nats",
		faults: interruptingNotifier([]fault{
			{"kill-leader", killNATSLeader},
			{"kill-any", killRandomNATSServer},
			{"disk-full", fillNATSLeadersDisk},
		}),
		passes:        2,
		awaitRecovery: d.AwaitNATSInSync,
	}
}

func apiServerTarget(d *deployment.Deployment) target {
	return target{
		name: "api",
		faults: []fault{
			{"kill", func(in *injector) { restartAPIServer(in, d.Kube.StopPart) }},
			{"restart", func(in *injector) { restartAPIServer(in, d.Kube.ShutDownPart) }},
			{"compact", compactEtcd},
		},
		passes:        1,
		awaitRecovery: func() { d.AwaitLeader(d.Watchers) },
	}
}

// podsTarget breaks nothing, and so has nothing to recover from. Its pods meet the faults of all the other targets.
func podsTarget() target {
	return target{
		name: "pods",
		faults: []fault{
			{"oversized", runOversizedPod},
			{"skewed-clocks", runSkewedJobs},
			{"hung-owners", hangOwners},
		},
		passes:        3,
		awaitRecovery: func() {},
	}
}

func bystanderTarget() target {
	return target{
		name:          "bystander",
		faults:        []fault{{"hung-owners", hangOwnersBesideBystander}},
		passes:        1,
		awaitRecovery: func() {},
	}
}

// streamTarget is solitary, because a reader that is down while the stream discards messages really does lose them.
func streamTarget(d *deployment.Deployment) target {
	return target{
		name:          "stream",
		faults:        []fault{{"full", fillStream}},
		passes:        1,
		awaitRecovery: d.AwaitHealthy,
	}
}

// interruptingNotifier wraps faults that can strike after the notifier has sent an event and before it has recorded
// the send. The wrapper notes when they are in effect, so that the checker allows the event to be sent again.
func interruptingNotifier(faults []fault) []fault {
	var wrapped []fault
	for _, f := range faults {
		inject := func(in *injector) {
			endSpan := in.NotifierInterrupted.Begin()
			defer endSpan()
			f.inject(in)
		}
		wrapped = append(wrapped, fault{f.name, inject})
	}
	return wrapped
}
