package notifier

import (
	"encoding/json"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/journal/record"
)

// oldNews is how long before the notifier's first start a failure must have
// been stored to page nobody.
const oldNews = time.Hour

// decider reads stored messages into the core, in production and in a backtest.
//
// Its only clock is the stored time of the message just read. Markers keep that
// within two seconds of the wall once it has caught up; while it is behind, no
// grace period runs out for trouble that had ended in time.
type decider struct {
	core *alerting.Core
	// newsFrom is when the clock starts, so that old trouble that ended says nothing.
	newsFrom time.Time
}

// take returns what changed, and an error too if the message had to be set aside.
func (d decider) take(msg *journal.Message) ([]record.Record, error) {
	now := msg.Stored()
	old := now.Before(d.newsFrom)
	if old {
		now = d.newsFrom
	}
	if msg.Subject == silenceSubject {
		var silence alerting.Silence
		if err := json.Unmarshal(msg.Data, &silence); err != nil {
			return d.core.Tick(now), err
		}
		return d.core.Silence(silence, now), nil
	}
	if msg.Private() {
		return d.core.Tick(now), nil
	}
	e, err := eventjson.Decode(msg.Data)
	if err != nil {
		return d.core.Tick(now), err
	}
	e.Data.Initial = e.Data.Initial || old
	return d.core.Handle(&e, now), nil
}

func (n *notifier) decide(d decider, msg *journal.Message) []record.Record {
	records, err := d.take(msg)
	if err != nil {
		n.metrics.setAside.Inc()
		n.cfg.Log.Warn().Err(err).Str("subject", msg.Subject).Uint64("sequence", msg.Cursor.Seq).Msg("set aside a message that cannot be read")
	}
	return records
}
