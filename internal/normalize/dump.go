package normalize

import (
	"iter"
	"slices"
	"strconv"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// Dump returns the whole state as it is now, as records for Fold. They can be
// read later, from any goroutine. Pods, tasks and nodes come as events, so that
// the archiver can read a snapshot too.
func (c *Core) Dump() iter.Seq[record.Record] {
	pods, tasks, rest := c.pods.Copy(), c.tasks.Copy(), c.dumpRest()
	return func(yield func(record.Record) bool) {
		for p := range pods { // Before their tasks, whose tallies have counted them.
			if !yield(dumped(events.PodUpdated, p.Pod.UID, p.Data, note{Pod: &p.podMemo})) {
				return
			}
		}
		for t := range tasks {
			r := record.Record{Private: note{Version: noteVersion, Data: &t.Data, Task: &t.taskMemo}}
			if !t.Dormant {
				r = dumped(events.TaskUpdated, t.Task.ID, t.Data, note{Task: &t.taskMemo})
			}
			if !yield(r) {
				return
			}
		}
		slices.Values(rest)(yield)
	}
}

func dumped(t events.Type, id string, data events.Data, n note) record.Record {
	n.Version = noteVersion
	return record.Record{Event: new(events.New(id+"@"+strconv.FormatUint(data.Revision, 10), t, data.ObservedAt, data)), Private: n}
}

// dumpRest is all but the pods and tasks.
func (c *Core) dumpRest() []record.Record {
	all := make([]record.Record, 0, len(c.nodes)+len(c.links)+len(c.occurrences))
	private := func(n note) {
		n.Version = noteVersion
		all = append(all, record.Record{Private: n})
	}
	for _, n := range c.nodes {
		all = append(all, dumped(events.NodeUpdated, n.Node.UID, n.Data, note{Node: &n.nodeMemo}))
	}
	for _, s := range c.services {
		private(note{Data: &s.Data, Service: &s.serviceMemo})
	}
	for _, p := range c.plains {
		private(note{Data: &p.Data, Plain: &p.plainMemo})
	}
	for _, of := range c.slices {
		for _, s := range of {
			private(note{Slice: s})
		}
	}
	for _, l := range c.links {
		private(note{Link: l})
	}
	for _, o := range c.occurrences {
		private(note{Occurrence: o})
	}
	for _, found := range c.clues {
		private(note{Clues: found})
	}
	for _, t := range c.tickets {
		private(note{Ticket: t})
	}
	for _, r := range c.runs {
		private(note{Run: r})
	}
	for _, ns := range c.namespaces {
		private(note{Namespace: ns})
	}
	return all
}
