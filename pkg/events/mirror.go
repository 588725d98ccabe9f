package events

// A team reads a mirror of the real stream. If the real stream is created again or restored, the
// mirror goes on waiting for the sequence after its last, and the server reports nothing wrong. A
// team has no access to the real stream, so all that it can notice is that nothing arrives.

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// defaultMirrorTimeout is well above a watcher's failover. Its heartbeats come every 10 seconds.
const defaultMirrorTimeout = 2 * time.Minute

const replaceMirrorAdvice = "have its operator remove the mirror and add it again"

// ErrMirrorStalled means that a team's mirror receives nothing from the real stream.
// It is passed to [Subscription.OnError] after each [Subscription.MirrorTimeout] of
// silence. [Subscribe] returns it if the first Load shows that the mirror is one of an
// earlier stream.
var ErrMirrorStalled = errors.New("the mirror has stalled")

// mirrorWatch is the part of a reader's state that notices a stalled mirror.
type mirrorWatch struct {
	isMirror bool
	// lastSeq is where the mirror ended when it was last seen.
	lastSeq uint64
	// quietSince is when the mirror last grew, was opened, or was reported as stalled.
	quietSince time.Time
	stalled    bool
}

// watchMirror is called whenever the stream is opened. The time for which it could not be
// reached does not count as silence.
func (r *reader) watchMirror(info *jetstream.StreamInfo) {
	r.mirror.isMirror = info.Config.Mirror != nil
	r.mirror.quietSince = time.Now()
}

// checkMirror reports a mirror that has not grown for too long, and a loss when it grows again.
func (r *reader) checkMirror() error {
	timeout := cmp.Or(r.MirrorTimeout, defaultMirrorTimeout)
	if !r.mirror.isMirror || timeout < 0 {
		return nil
	}

	if r.streamState.LastSeq == r.mirror.lastSeq {
		if time.Since(r.mirror.quietSince) >= timeout {
			r.report(fmt.Errorf("%w: not even a heartbeat has come for %s or more; either no watcher runs, "+
				"or the real stream was created again or restored, and then %s",
				ErrMirrorStalled, timeout, replaceMirrorAdvice))
			r.mirror.stalled = true
			r.mirror.quietSince = time.Now()
		}
		return nil
	}

	wasStalled := r.mirror.stalled
	r.mirror = mirrorWatch{isMirror: true, lastSeq: r.streamState.LastSeq, quietSince: time.Now()}
	if !wasStalled {
		return nil
	}
	// A new stream that grows past the old one's end feeds the mirror again, without its first messages.
	r.reportMissed("the mirror had stalled")
	if r.mustLoad {
		return errReopen
	}
	return nil
}

// checkMirrorIsOfStream returns ErrMirrorStalled if a mirror, and all that it holds, is older than the
// real stream that a position is on. The same sequence then names another message in each.
func checkMirrorIsOfStream(info *jetstream.StreamInfo, position Position) error {
	createdNanos, err := strconv.ParseInt(position.Stream, 36, 64) // This is the reverse of streamID.
	if err != nil || info.Config.Mirror == nil || info.State.Msgs == 0 {
		return nil
	}
	created := time.Unix(0, createdNanos)
	if info.Created.Before(created) && info.State.LastTime.Before(created) {
		return fmt.Errorf("%w: the real stream was created again; %s", ErrMirrorStalled, replaceMirrorAdvice)
	}
	return nil
}
