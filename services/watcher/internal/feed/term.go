package feed

import "github.com/taskwire/taskwire/internal/journal"

// Term is what a leader runs during one term. The watcher's health and its gauges are read from it.
type Term struct {
	// Writer is nil in a dry run.
	Writer *journal.Writer
	// Watches is nil in the demo.
	Watches *Watches
}

// Check returns nil if the leader can store records and its watches are ready.
func (t *Term) Check() error {
	if t.Writer != nil {
		if err := t.Writer.Check(); err != nil {
			return err
		}
	}
	if t.Watches != nil {
		return t.Watches.Check()
	}
	return nil
}

// CanKeepLeading reports whether the leader can both store and watch. It asks for less than Check: watches that are
// still starting, or lack a permission, would do no better on another replica.
func (t *Term) CanKeepLeading() bool {
	if !t.IsStoring() {
		return false
	}
	return t.Watches == nil || t.Watches.Broken() == nil
}

// IsStoring reports whether records are getting through to the stream.
func (t *Term) IsStoring() bool {
	return t.Writer != nil && t.Writer.Check() == nil
}
