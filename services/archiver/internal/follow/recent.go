package follow

import (
	"slices"
	"sync"

	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// The oldest pages are dropped once either of these is exceeded.
const (
	maxRecentPages = 256
	maxRecentBytes = 8 << 20
)

// recentPages is the end of the event log, unfiltered. It is safe for concurrent use.
type recentPages struct {
	mu sync.RWMutex
	// pages follow each other without a gap, and lead up to last.
	pages []recentPage
	bytes int
	// last is zero while the end of the log is not known.
	last store.LogCursor
	// changed is closed, and replaced, at each change.
	changed chan struct{}
}

type recentPage struct {
	store.LogPage
	// from is the cursor that the page follows.
	from  store.LogCursor
	bytes int
}

func newRecentPages() *recentPages { return &recentPages{changed: make(chan struct{})} }

// end returns the cursor that the next page must follow.
func (r *recentPages) end() store.LogCursor {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.last
}

// changes returns a channel that is closed at the next change.
func (r *recentPages) changes() <-chan struct{} {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.changed
}

// restartAt forgets all pages. The next will follow the cursor.
func (r *recentPages) restartAt(cursor store.LogCursor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pages = nil
	r.bytes = 0
	r.moveEnd(cursor)
}

// add appends the page that follows end.
func (r *recentPages) add(page store.LogPage) {
	size := 0
	for _, e := range page.Events {
		size += len(e.JSON)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.pages = append(r.pages, recentPage{LogPage: page, from: r.last, bytes: size})
	r.bytes += size
	for len(r.pages) > maxRecentPages || r.bytes > maxRecentBytes {
		r.bytes -= r.pages[0].bytes
		r.pages = slices.Delete(r.pages, 0, 1)
	}
	r.moveEnd(page.Next)
}

// moveEnd also wakes the followers. The caller holds mu.
func (r *recentPages) moveEnd(cursor store.LogCursor) {
	r.last = cursor
	close(r.changed)
	r.changed = make(chan struct{})
}

// after returns the page in which the log goes on from a cursor, or false if that is not in memory. The page may
// begin before the cursor.
func (r *recentPages) after(cursor store.LogCursor) (store.LogPage, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()

	// A follower that has just read from Postgres can be a little ahead.
	if cursor.Reached(r.last) {
		return store.LogPage{Through: cursor, Next: cursor, CaughtUp: true}, true
	}
	// Of two pages that meet at the cursor, this finds the later.
	for _, page := range slices.Backward(r.pages) {
		if cursor.Reached(page.from) && page.Through.Reached(cursor) {
			page.CaughtUp = page.Next == r.last
			return page.LogPage, true
		}
	}
	return store.LogPage{}, false
}
