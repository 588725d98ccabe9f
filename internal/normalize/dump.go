package normalize

import (
	"strconv"

	"github.com/taskwire/taskwire/internal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// Dump returns the whole state as records for Fold. Pods, tasks and nodes come
// as events, so that the archiver can read a snapshot too.
func (c *Core) Dump() []record.Record {
	all := make([]record.Record, 0, len(c.pods)+len(c.tasks)+len(c.nodes)+len(c.links)+len(c.occurrences))
	private := func(n note) {
		n.Version = noteVersion
		all = append(all, record.Record{Memo: n})
	}
	public := func(t events.Type, id string, data events.Data, n note) {
		n.Version = noteVersion
		e := events.New(id+"@"+strconv.FormatUint(data.Revision, 10), t, data.ObservedAt, data)
		all = append(all, record.Record{Event: &e, Memo: n})
	}
	for uid, p := range c.pods { // Before their tasks, whose tallies have counted them.
		public(events.PodUpdated, uid, p.Data, note{Pod: &p.podMemo})
	}
	for id, t := range c.tasks {
		if memo := new(t.taskMemo); t.Dormant {
			private(note{Data: &t.Data, Task: memo})
		} else {
			public(events.TaskUpdated, id, t.Data, note{Task: memo})
		}
	}
	for _, n := range c.nodes {
		public(events.NodeUpdated, n.Node.UID, n.Data, note{Node: &n.nodeMemo})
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
