package delivery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// fakeStream is a stream in memory.
type fakeStream struct {
	// reading is locked to keep readers from seeing a part of several new messages.
	reading sync.Mutex

	mu       sync.Mutex
	messages []journal.Message
	// expiredUpTo is the sequence of the last message that retention has removed.
	expiredUpTo uint64
	// grown is closed and replaced whenever a message is added.
	grown chan struct{}
}

// add stores a message, and returns its sequence.
func (s *fakeStream) add(subject string, data []byte) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	cursor := journal.Cursor{Stream: "test", Seq: uint64(len(s.messages) + 1), Stamp: time.Now().UnixNano()}
	header := map[string][]string{"Taskwire-Role": {journal.NotifierRole}}
	s.messages = append(s.messages, journal.Message{Subject: subject, Header: header, Data: data, Cursor: cursor})
	close(s.grown)
	s.grown = make(chan struct{})
	return cursor.Seq
}

// withReadersHeld makes the messages that publish adds appear to readers all at once.
func (s *fakeStream) withReadersHeld(publish func()) {
	s.reading.Lock()
	defer s.reading.Unlock()
	publish()
}

// expireAll removes every message, as retention does.
func (s *fakeStream) expireAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiredUpTo = uint64(len(s.messages))
}

// matching returns the messages after a sequence that match a filter, and a channel that is closed when there may be
// more.
func (s *fakeStream) matching(after uint64, filters ...string) ([]journal.Message, <-chan struct{}) {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []journal.Message
	for _, msg := range s.messages[max(after, s.expiredUpTo):] {
		if slices.ContainsFunc(filters, func(filter string) bool { return subjectMatches(filter, msg.Subject) }) {
			found = append(found, msg)
		}
	}
	return found, s.grown
}

// subjectMatches treats NATS wildcards as shell wildcards, which is close enough for the subjects in these tests.
func subjectMatches(filter, subject string) bool {
	matches, _ := path.Match(strings.ReplaceAll(filter, ">", "*"), subject)
	return matches
}

func (s *fakeStream) Last(_ context.Context, filter string) (journal.Cursor, error) {
	found, _ := s.matching(0, filter)
	if len(found) == 0 {
		return journal.Cursor{}, nil
	}
	return found[len(found)-1].Cursor, nil
}

func (s *fakeStream) Read(after journal.Cursor, filters ...string) Reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &fakeReader{stream: s, filters: filters, after: after.Seq, missedSome: after.Seq < s.expiredUpTo}
}

// fakeReader reads a fakeStream. Like a real filtered reader, it notices expired messages only when it is opened.
type fakeReader struct {
	stream     *fakeStream
	filters    []string
	after      uint64
	missedSome bool
}

func (r *fakeReader) Close() {}

func (r *fakeReader) Next(ctx context.Context, limit int) ([]journal.Message, error) {
	waiting, grown := r.stream.matching(r.after, r.filters...)
	for len(waiting) == 0 {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-grown:
		}
		waiting, grown = r.stream.matching(r.after, r.filters...)
	}

	batch := waiting[:min(limit, len(waiting))]
	for i := range batch {
		batch[i].Pending = uint64(len(waiting) - i - 1)
	}
	if r.missedSome {
		batch[0].Discontinuity = journal.Expired
		r.missedSome = false
	}
	r.after = batch[len(batch)-1].Cursor.Seq
	return batch, nil
}

// leaderState is what a fakeLeader has been told, and what it answers.
type leaderState struct {
	// advanced is the sequence of the cursor, and synced what it was at the last Sync.
	advanced, synced uint64
	sinkState        map[string]string
	gaps             int

	inDoubt    bool
	openAlerts []*events.Event
}

// fakeLeader is the Leader of one sink.
type fakeLeader struct {
	mu    sync.Mutex
	state leaderState
}

func (l *fakeLeader) update(change func(*leaderState)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.state)
}

func (l *fakeLeader) current() leaderState {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.state
	state.sinkState = maps.Clone(state.sinkState)
	return state
}

func (l *fakeLeader) Check() error {
	if l.current().inDoubt {
		return errors.New("another replica may have taken over")
	}
	return nil
}

func (l *fakeLeader) Advance(_ string, to journal.Cursor, changes map[string]string) {
	l.update(func(state *leaderState) {
		state.advanced = to.Seq
		maps.Copy(state.sinkState, changes)
	})
}

func (l *fakeLeader) Sync(context.Context) error {
	l.update(func(state *leaderState) { state.synced = state.advanced })
	return nil
}

func (l *fakeLeader) SinkState(_, alertID string) string { return l.current().sinkState[alertID] }

func (l *fakeLeader) OpenAlerts(string) []*events.Event { return l.current().openAlerts }

func (l *fakeLeader) ReportSinkGap(context.Context, string, time.Time, time.Time) error {
	l.update(func(state *leaderState) { state.gaps++ })
	return nil
}

// sendCall is one call to a fakeSink.
type sendCall struct {
	sink.Message
	at time.Time
}

// String is the alert's id, or a phrase like "digest of 3".
func (c sendCall) String() string {
	if c.Digest != nil {
		return fmt.Sprint("digest of ", c.Digest.Len())
	}
	return c.Event.Data.Alert.ID
}

// fakeSink records every call, and leaves the result to onSend.
type fakeSink struct {
	// onSend is given the number of the call, starting at 1. If it is nil, every call succeeds.
	onSend func(ctx context.Context, call int, msg *sink.Message) error

	mu    sync.Mutex
	calls []sendCall
}

func (s *fakeSink) Send(ctx context.Context, msg *sink.Message) error {
	s.mu.Lock()
	s.calls = append(s.calls, sendCall{Message: *msg, at: time.Now()})
	call := len(s.calls)
	s.mu.Unlock()

	if s.onSend == nil {
		return nil
	}
	return s.onSend(ctx, call, msg)
}

func (s *fakeSink) received() []sendCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// failWith makes the first calls return the given errors, in order. Later calls succeed.
func (s *fakeSink) failWith(errs ...error) {
	s.onSend = func(_ context.Context, call int, _ *sink.Message) error {
		if call <= len(errs) {
			return errs[call-1]
		}
		return nil
	}
}

// refreshingSink is a fakeSink that records refreshed alerts as if they were sent.
type refreshingSink struct {
	*fakeSink
}

func (s refreshingSink) Refresh(ctx context.Context, open []*sink.Message) error {
	var errs []error
	for _, msg := range open {
		errs = append(errs, s.Send(ctx, msg))
	}
	return errors.Join(errs...)
}
