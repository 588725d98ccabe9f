package delivery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

var (
	adaIsPutOff  = sink.Rejections{{Address: "ada", Reply: "452 full"}}
	bobIsUnknown = sink.Rejections{{Address: "bob", Reply: "550 unknown"}}
)

// putAdaOff makes the sink accept each message for everybody but ada.
func (f *fixture) putAdaOff() {
	f.sink.onSend = func(_ context.Context, _ int, msg *sink.Message) error {
		if msg.OnlyTo != nil {
			return &sink.Throttled{Reason: adaIsPutOff.String()}
		}
		return &sink.Partial{Accepted: 1, Deferred: adaIsPutOff}
	}
}

func (f *fixture) wantLastRefusal(want string) {
	f.t.Helper()
	if got := f.leader.current().sinkState[LastRefusalKey]; !strings.HasSuffix(got, want) {
		f.t.Errorf("the stored refusal is %q, want it to end with %q", got, want)
	}
}

func TestARecipientWhoIsPutOffGetsTheMailLaterAndHoldsUpNobody(t *testing.T) {
	withFixture(t, "webhook", func(t *testing.T, f *fixture) {
		partial := &sink.Partial{Accepted: 1, Deferred: adaIsPutOff, Refused: bobIsUnknown}
		f.sink.failWith(partial, nil, &sink.Throttled{Reason: adaIsPutOff.String()})
		f.openAlerts("a", "b")
		f.start()
		f.wantCalls("a", "b")
		f.wantCursor(2)
		f.wantLastRefusal("it refused alert a (ml/a): bob: 550 unknown")

		f.wait(5 * time.Minute)
		f.wantCalls("a", "b", "a", "a")
		f.wantCallTimes(0, 0, 30, 60)
		f.wantResults("failed 2", "refused 1", "sent 3")
		for _, call := range f.sink.received()[2:] {
			if !slices.Equal(call.OnlyTo, []string{"ada"}) {
				t.Errorf("the mail was sent again to %q", call.OnlyTo)
			}
		}
	})
}

func TestARecipientWhoIsPutOffForAnHourIsGivenUp(t *testing.T) {
	withFixture(t, "webhook", func(t *testing.T, f *fixture) {
		f.putAdaOff()
		f.openAlerts("a")
		f.start()
		f.wait(time.Hour + time.Minute)
		calls := len(f.sink.received())

		f.publishMarker()
		f.wait(5 * time.Minute)
		f.wantLastRefusal("it refused alert a (ml/a): ada: 452 full; given up after an hour")
		if more := len(f.sink.received()) - calls; more > 0 {
			t.Errorf("there were %d more tries", more)
		}
	})
}

func TestTheMailsThatWaitForARecipientAreLimitedAndNoneIsDroppedInSilence(t *testing.T) {
	withFixture(t, "webhook", func(_ *testing.T, f *fixture) {
		f.putAdaOff()
		for i := range 101 {
			f.openAlerts(fmt.Sprint(i))
		}
		stop := f.start()
		f.wantLastRefusal("it refused alert 0 (ml/0): ada: 452 full; given up since 100 more mails wait")
		f.wantResults("failed 101", "refused 1", "sent 101")

		stop()
		f.wantResults("failed 101", "refused 101", "sent 101")
	})
}
