package monitor

import (
	"errors"
	"sync/atomic"
)

// Status is a readiness check that can be replaced. A service registers it once, and then
// swaps in another check as it connects, stands by and leads. It is safe for concurrent use.
type Status struct {
	check atomic.Pointer[func() error]
}

// NewStatus returns a status that is not ready yet.
func NewStatus() *Status {
	s := &Status{}
	s.Waiting("starting")
	return s
}

// Use replaces the check.
func (s *Status) Use(check func() error) { s.check.Store(&check) }

// Waiting makes the service not ready. /readyz shows the reason.
func (s *Status) Waiting(reason string) {
	s.Use(func() error { return errors.New(reason) })
}

// Check runs the present check.
func (s *Status) Check() error {
	check := *s.check.Load()
	return check()
}
