package journal

import "sync/atomic"

// obstacle holds the error that keeps a loop from going on, for other goroutines to report.
type obstacle struct{ err atomic.Pointer[error] }

// set replaces the error. Nil means that the loop goes on again.
func (o *obstacle) set(err error) { o.err.Store(&err) }

func (o *obstacle) get() error {
	if err := o.err.Load(); err != nil {
		return *err
	}
	return nil
}
