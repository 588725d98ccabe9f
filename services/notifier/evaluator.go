package notifier

import (
	"encoding/json"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/journal/record"
)

// backlogCutoff keeps a new notifier from paging people about a stream's whole history. Events that were stored more
// than this long before the notifier's very first start only tell it how things stand.
const backlogCutoff = time.Hour

// evaluator feeds messages from the stream to an alerting core. The leader, a dry run and a backtest all use it, so
// they reach the same alerts.
//
// The core's only clock is the time at which the message just read was stored. Once the reader has caught up, the
// leader's markers keep that within two seconds of real time. While the reader is behind, so is the clock, and a
// grace period cannot run out for a pod whose recovery is still waiting to be read.
type evaluator struct {
	core *alerting.Core
	// clockStart is the earliest time that the core is given. Older events are all handled at this time and marked
	// as initial, so trouble that began and ended before it raises no alert.
	clockStart time.Time
	copies     *copyFilter
}

// newEvaluator goes on from a previous leader's positions, which may be nil.
func newEvaluator(core *alerting.Core, clockStart time.Time, stored journal.Positions) evaluator {
	return evaluator{core: core, clockStart: clockStart, copies: newCopyFilter(stored)}
}

// evaluate gives one message to the core, and returns the records that result. A message that cannot be decoded
// still moves the clock, so there may be records as well as an error.
func (e evaluator) evaluate(msg *journal.Message) ([]record.Record, error) {
	now := msg.Stored()
	isHistory := now.Before(e.clockStart)
	if isHistory {
		now = e.clockStart
	}

	if msg.Subject == silenceSubject {
		var silence alerting.Silence
		if err := json.Unmarshal(msg.Data, &silence); err != nil {
			return e.core.Tick(now), err
		}
		return e.core.Silence(silence, now), nil
	}
	if msg.Private() { // A marker, for example.
		return e.core.Tick(now), nil
	}

	event, err := eventjson.Decode(msg.Data)
	if err != nil {
		return e.core.Tick(now), err
	}
	if e.copies.isCopy(msg, &event) {
		return e.core.Tick(now), nil
	}
	if isHistory {
		event.Data.Initial = true
	}
	return e.core.Handle(&event, now), nil
}

// evaluateOrSetAside evaluates a message. One that cannot be decoded is counted, logged and skipped, so that it does
// not hold up the alerts behind it.
func (n *notifier) evaluateOrSetAside(eval evaluator, msg *journal.Message) []record.Record {
	records, err := eval.evaluate(msg)
	if err != nil {
		n.metrics.setAside.Inc()
		n.cfg.Log.Warn().Err(err).
			Str("subject", msg.Subject).
			Uint64("sequence", msg.Cursor.Seq).
			Msg("set aside a message that cannot be read")
	}
	return records
}
