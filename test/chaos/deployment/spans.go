package deployment

import (
	"slices"
	"sync"
	"time"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// Spans records when faults of one kind were in effect. It is safe for concurrent use.
type Spans struct {
	mu    sync.Mutex
	spans []check.Span
}

// Begin starts a span. The span is recorded when the returned function ends it.
func (s *Spans) Begin() (end func()) {
	from := time.Now()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.spans = append(s.spans, check.Span{From: from, To: time.Now()})
	}
}

func (s *Spans) all() []check.Span {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.spans)
}
