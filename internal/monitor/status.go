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

// NewStatus returns a status that is not ready yet, and hands its check to register, which
// is usually [Env.Ready].
func NewStatus(register func(check func() error)) *Status {
	s := &Status{}
	s.Waiting("starting")
	register(s.runCheck)
	return s
}

// Use replaces the check.
func (s *Status) Use(check func() error) { s.check.Store(&check) }

// Waiting makes the service not ready. /readyz shows the reason.
func (s *Status) Waiting(reason string) {
	s.Use(func() error { return errors.New(reason) })
}

func (s *Status) runCheck() error {
	check := *s.check.Load()
	return check()
}
