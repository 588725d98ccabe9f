package storm

import (
	"net/http"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/test/chaos/rig"
)

func lanes(r *rig.Rig) []lane {
	watchers, notifiers := elected{r.Watchers, watcherLease}, elected{r.Notifiers, notifierLease}
	return []lane{
		{"watcher", append(watchers.faults(),
			fault{"kill-standby", watchers.killStandby},
			fault{"api-hang", func(t *turn) { t.disturb(watchers.leader(t).ToAPI, testenv.Hang, 2, 20) }},
			fault{"api-partition", func(t *turn) { t.disturb(watchers.leader(t).ToAPI, testenv.Refuse, 2, 20) }},
		), 1, func() { r.Roles(r.Watchers) }},

		{"notifier", interrupting(notifiers.faults()), 1, func() { r.Roles(r.Notifiers) }},

		{"archiver", []fault{
			{"kill", func(t *turn) { t.kill(t.Archivers[t.rand.IntN(2)].Process) }},
			{"kill-both", func(t *turn) { t.kill(t.Archivers[0].Process, t.Archivers[1].Process) }},
			{"pause", pauseArchiver},
			{"nats-partition", func(t *turn) { t.disturb(t.Archivers[t.rand.IntN(2)].ToNATS, testenv.Refuse, 1, 6) }},
			{"lost-ack", func(t *turn) { t.loseAnswers(toPostgres(t)) }},
			{"postgres-hang", func(t *turn) { t.disturb(toPostgres(t), testenv.Hang, 1, 6) }},
			{"kill-postgres", killPostgres},
		}, 2, func() { r.Await("the archivers to be ready", r.Archivers.Ready) }},

		{"sink", []fault{
			{"500", func(t *turn) { t.answer(http.StatusInternalServerError, 1, 4) }},
			{"429", func(t *turn) { t.answer(http.StatusTooManyRequests, 1, 4) }},
			{"hang", hangSink},
		}, 2, r.AwaitDelivery},

		{"nats", interrupting([]fault{
			{"kill-leader", killNATSLeader},
			{"kill-any", killAnyNATS},
		}), 2, func() { r.Await("the NATS cluster to be whole", r.NATS.Whole) }},

		{"api", []fault{
			{"kill", func(t *turn) { t.restartAPI(t.Kube.StopPart) }},
			{"restart", func(t *turn) { t.restartAPI(t.Kube.ShutDownPart) }},
			{"compact", compact},
		}, 1, func() { r.Roles(r.Watchers) }},
	}
}

// interrupting marks faults that can fall between a send and its record.
func interrupting(faults []fault) []fault {
	for i, f := range faults {
		faults[i].play = func(t *turn) {
			defer t.Interruptions.Begin()()
			f.play(t)
		}
	}
	return faults
}
