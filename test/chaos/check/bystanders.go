package check

import (
	"slices"
	"time"
)

// MaxBystanderDelay is how long a bystander's event may take from its write to the stream.
const MaxBystanderDelay = 5 * time.Second

// checkBystanders checks that the pods which have nothing to do with hung owners were not held up by them.
func (r *Report) checkBystanders(e Evidence, histories map[Key][]Message) {
	for _, pod := range e.Ledger.Objects {
		if !pod.IsBystander {
			continue
		}
		r.Bystanders++
		history := histories[pod.Key]
		for _, change := range pod.Changes {
			index := slices.IndexFunc(history, func(m Message) bool { return m.Event.Verb() == change.Verb })
			if index < 0 {
				continue // checkObject reports the loss.
			}
			delay := history[index].Stored.Sub(change.Write.To).Round(time.Millisecond)
			r.LongestBystanderDelay = max(r.LongestBystanderDelay, delay)
			if delay > MaxBystanderDelay {
				r.add(HeldUp, "%s %s, written at %s, took %s", pod, change.Verb, timeOfDay(change.Write.To), delay)
			}
		}
	}
}
