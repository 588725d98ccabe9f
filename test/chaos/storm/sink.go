package storm

import (
	"errors"
	"net/http"

	"github.com/taskwire/taskwire/test/chaos/rig"
)

// answer counts its time from the first request that meets the fault.
func (t *turn) answer(status int, shortest, longest float64) {
	t.Webhook.Answer(status)
	defer t.Webhook.Answer(http.StatusOK)
	t.Await("a call to the faulty sink", func() error {
		if t.Webhook.Faulted() == 0 {
			return errors.New("none has come")
		}
		return nil
	})
	t.hold(shortest, longest)
}

// hangSink sometimes outlasts the notifier's time-out of 15 seconds.
func hangSink(t *turn) {
	defer t.Interruptions.Begin()()
	t.answer(rig.Hangs, 8, 22)
}
