package store

// This file records the periods of a node's own trouble.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/util/evidence"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// endNodeTrouble ends each node's lasting period, unless the node's next event goes on with it.
const endNodeTrouble = `
UPDATE taskwire.node_evidence old
SET ended_at = greatest(old.at, excluded.time), revision = ` + nextEvidenceRevision + `
FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::bigint[])
	AS excluded (cluster, node, key, time, stamp)
WHERE (old.cluster, old.node) = (excluded.cluster, excluded.node)
	AND old.ended_at = 'infinity'
	AND old.key <> excluded.key
	AND ` + mayOverwrite

// upsertNodeTrouble changes only the end of a period that is on record. Its first event says what it is.
const upsertNodeTrouble = `
INSERT INTO taskwire.node_evidence AS old (key, cluster, node, kind, at, ended_at, cause, summary, stamp)
SELECT key, cluster, node, kind, at, coalesce(ended_at, 'infinity'), cause, summary, stamp
FROM unnest(
	$1::text[], $2::text[], $3::text[], $4::text[], $5::timestamptz[], $6::timestamptz[],
	$7::text[], $8::text[], $9::bigint[]
) AS period (key, cluster, node, kind, at, ended_at, cause, summary, stamp)
ON CONFLICT (key) DO UPDATE SET ended_at = excluded.ended_at, stamp = excluded.stamp, revision = excluded.revision
WHERE old.ended_at <> excluded.ended_at AND ` + mayOverwrite

// endTroubleOfMissingNodes is for the nodes that a snapshot has shown to be gone.
const endTroubleOfMissingNodes = `
UPDATE taskwire.node_evidence e
SET ended_at = greatest(at, @time), revision = ` + nextEvidenceRevision + `
WHERE cluster = @cluster AND ended_at = 'infinity' AND NOT EXISTS (
	SELECT FROM taskwire.node_records WHERE cluster = e.cluster AND name = e.node AND deleted_at IS NULL
)`

// troublePeriod is a time in which a node had one kind of trouble.
type troublePeriod struct {
	first *Entry
	key   string
	kind  evidence.Kind
	// endedAt is zero while it lasts.
	at, endedAt time.Time
	stamp       int64
}

// troubleIn returns the period that a node's event is part of. Its key is empty if there is none.
func troubleIn(e *Entry) troublePeriod {
	kind, since := evidence.OfNode(e.event)
	if kind == evidence.None {
		return troublePeriod{}
	}
	node := e.event.Data.Node
	at := cmp.Or(since, e.event.Time)
	// Readiness tells a lost node from the device that it lost in the same second.
	key := fmt.Sprintf("node/%d/%t/%s/%s", at.UnixMicro(), node.Ready, e.event.Data.Cluster, node.Name)
	return troublePeriod{first: e, key: storable.Key(key), kind: kind, at: at}
}

// nodeTroubleRows returns the rows for endNodeTrouble and for upsertNodeTrouble.
func nodeTroubleRows(entries []*Entry) (ended, periods []row) {
	nameOf := func(e *Entry) nodeKey {
		if e.kind() != events.KindNode {
			return nodeKey{}
		}
		return nodeKey{cluster: e.event.Data.Cluster, name: e.event.Data.Node.Name}
	}
	ended = rowsByKey(entries, nameOf, func(h history) row {
		for _, period := range troublePeriods(h) {
			periods = append(periods, period.row())
		}
		e := h.first()
		name := storable.Key(e.event.Data.Node.Name)
		return row{e.cluster(), name, troubleIn(e).key, storable.Time(e.event.Time), e.Cursor.Stamp}
	})
	return ended, periods
}

// troublePeriods returns the periods that one node's events show.
func troublePeriods(h history) []*troublePeriod {
	var periods []*troublePeriod
	var lasting *troublePeriod
	for _, e := range h {
		next := troubleIn(e)
		if lasting != nil && lasting.key != next.key {
			lasting.endedAt = e.event.Time
			lasting = nil
		}
		if next.key == "" {
			continue
		}

		index := slices.IndexFunc(periods, func(p *troublePeriod) bool { return p.key == next.key })
		if index < 0 {
			index = len(periods)
			periods = append(periods, &next)
		}
		lasting = periods[index]
		lasting.stamp = e.Cursor.Stamp
		lasting.endedAt = e.event.Data.Node.DeletedAt
		if !lasting.endedAt.IsZero() {
			lasting = nil
		}
	}
	return periods
}

func (p *troublePeriod) row() row {
	data := &p.first.event.Data
	cause := cmp.Or(data.Cause, &events.Cause{})
	endedAt := p.endedAt
	if !endedAt.IsZero() {
		endedAt = times.Latest(endedAt, p.at)
	}
	return row{
		p.key,                        // key
		p.first.cluster(),            // cluster
		storable.Key(data.Node.Name), // node
		string(p.kind),               // kind
		storable.Time(p.at),          // at
		nullableTime(endedAt),        // ended_at
		causeName(cause),             // cause
		storable.Text(cause.Summary), // summary
		p.stamp,                      // stamp
	}
}
