package monitor

import (
	"errors"
	"sync/atomic"
)

// Status is the readiness of a service whose way of checking it changes as it
// connects, stands by and leads.
type Status struct {
	check atomic.Pointer[func() error]
}

// NewStatus registers a status that starts out not ready.
func NewStatus(register func(check func() error)) *Status {
	s := &Status{}
	s.Waiting("starting")
	register(func() error { return (*s.check.Load())() })
	return s
}

// Use makes check decide from now on.
func (s *Status) Use(check func() error) { s.check.Store(&check) }

// Waiting makes the service not ready, for a reason.
func (s *Status) Waiting(reason string) {
	s.Use(func() error { return errors.New(reason) })
}
