package alerting

import (
	"maps"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
)

// gapExpiry is how long a symptom is kept if its end may have been missed.
const gapExpiry = time.Hour

// ExpireAfterGap is called when the notifier has missed events. One of them may
// have cleared a symptom, whose alert would then stay open forever. So symptoms
// with no expiry get one of an hour. A new matching event removes it.
func (c *Core) ExpireAfterGap(now time.Time) []record.Record {
	c.out = nil
	expireAt := now.UTC().Add(gapExpiry)

	for s := range c.allSymptoms() {
		if s.ExpireAt.IsZero() {
			c.setSymptomExpiry(s, expireAt)
		}
	}

	// If a problem's own record was lost, nothing is left to remove its nodes.
	for _, key := range slices.Sorted(maps.Keys(c.losses)) {
		if c.problems[key] == nil {
			c.write(storedState{Problem: &problem{Key: key, Deleted: true}})
		}
	}

	// If the records of a problem's symptoms were lost, nothing is left to end it.
	for _, p := range sortedValues(c.problems) {
		willEnd := c.symptomsByProblem[p.Key] != nil || p.Failure != nil || !p.ResolveAt.IsZero()
		if !willEnd {
			p = p.clone()
			p.ExpireAt = expireAt
			c.write(storedState{Problem: p})
		}
	}
	return c.out
}
