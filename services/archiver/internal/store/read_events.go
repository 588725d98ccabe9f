package store

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// eventJSON is an [api.Event]. Like podJSON it is built as text, so that the stored data is
// only copied, not parsed and printed again. concat would leave out a NULL and so break the
// JSON, but all these columns are NOT NULL.
//
// Postgres prints the time in quotes and with no zone, so its closing quote is cut off and
// replaced by a Z and a quote.
const eventJSON = eventJSONBeforeData + `data` + eventJSONAfterData

const eventJSONBeforeData = `concat(
	'{"specversion": "1.0", "id": ', to_json(id),
	', "source": ', to_json('/clusters/' || cluster),
	', "type": ', to_json(type),
	', "subject": ', to_json(subject),
	', "time": ', left(to_json(time AT TIME ZONE 'UTC')::text, -1), 'Z"',
	', "datacontenttype": "application/json", "data": ', `

const eventJSONAfterData = `,
	', "sequence": ', stream_seq,
	'}'
)`

// dataWithTask is the data of event e. If e came before its object, and so names no
// task, this adds the task to which write_event_tasks.go has since linked it.
const dataWithTask = `coalesce(
	(
		SELECT (e.data::jsonb || jsonb_build_object('task', jsonb_build_object(
			'id', t.id,
			'kind', t.kind,
			'name', t.name,
			'attempt', coalesce((SELECT attempt FROM taskwire.pod_records WHERE uid = e.object_uid), t.attempt)
		)))::json
		FROM taskwire.task_records t
		WHERE t.id = e.task_id AND e.data->'task' IS NULL AND coalesce(t.namespace = e.namespace, true)
	),
	e.data
)`

var kubernetesEventListing = listing{
	table:    "(SELECT * FROM taskwire.event_log WHERE type LIKE 'taskwire.event.%')",
	alias:    "e",
	itemJSON: eventJSONBeforeData + dataWithTask + eventJSONAfterData,
	sortTime: "time",
	sortID:   "id",
	inScope:  namespaceInScope,
	filters: commonFilters.with(filterSQL{
		"task":  "task_id = @task",
		"since": "time >= @since",
		"until": "time < @until",
	}),
}

// SearchEvents lists Kubernetes Events as items of type [api.Event].
func (s *Store) SearchEvents(ctx context.Context, q Query) (Page, error) {
	return s.list(ctx, kubernetesEventListing, q, pgx.NamedArgs{})
}

const eventCauseCode = `data->'cause'->>'code'`

// eventFilters and eventInScope must agree with [LogPage.Filter].
var eventFilters = commonFilters.with(filterSQL{
	"task":  "task_id = @task",
	"cause": eventCauseCode + " = @cause",
	// Naming the tiers that can hold the type saves reading the other partitions.
	"type": "type = @type AND tier IN (@tier, 'lasting')",
})

// eventInScope also shows every team the events of nodes and watchers.
const eventInScope = `(
	` + namespaceInScope + `
	OR (namespace IS NULL AND (type LIKE 'taskwire.node.%' OR type LIKE 'taskwire.watcher.%'))
)`

// eventCondition returns the condition that an event matches the query and the caller's scope. It adds to args.
func eventCondition(ctx context.Context, q Query, args pgx.NamedArgs) string {
	args["tier"] = tierOf(events.Type(q.Filters["type"]))
	return q.where(eventFilters, args) + andInScope(ctx, eventInScope, args)
}

// selectEventsInSequence returns SQL that reads the current stream's events after
// sequence @after. A restored stream can use a sequence twice. WITH TIES then reads
// both events, and the later one comes first.
func selectEventsInSequence(condition string) string {
	return `
SELECT stream_seq, ` + eventJSON + `
FROM (
	SELECT *
	FROM taskwire.event_log
	WHERE stream = @stream
		AND stream_seq > @after
		AND stream_seq <= @position
		AND ` + condition + `
	ORDER BY stream_seq
	FETCH FIRST (@limit) ROWS WITH TIES
) page
ORDER BY stream_seq, stored_at DESC`
}

// Events lists the current stream's events after a sequence, in order. Where a
// restored stream has used a sequence twice, it gives only the later event.
func (s *Store) Events(ctx context.Context, q Query, after uint64) (api.List[json.RawMessage], error) {
	args := pgx.NamedArgs{
		"after": after,
		"limit": q.Limit + 1, // The extra row shows whether there is another page.
	}
	sql := selectEventsInSequence(eventCondition(ctx, q, args))

	page := api.List[json.RawMessage]{Items: []json.RawMessage{}}
	err := s.read(ctx, &page.Position, func(tx pgx.Tx) error {
		args["stream"] = page.Position.Stream
		args["position"] = page.Position.Sequence
		rows, isCut, err := queryFirstRows(ctx, tx, sql, args, maxPageBytes, []sequencedEvent{}, scanSequencedEvent)

		var lastAdded uint64
		for _, event := range rows {
			if event.sequence != lastAdded && len(page.Items) < q.Limit {
				page.Items = append(page.Items, event.doc)
				lastAdded = event.sequence
			}
		}
		if isCut || len(rows) > q.Limit {
			page.Next = strconv.FormatUint(lastAdded, 10)
		}
		return err
	})
	return page, err
}

type sequencedEvent struct {
	sequence uint64
	doc      []byte
}

func scanSequencedEvent(row pgx.CollectableRow) (sequencedEvent, error) {
	var event sequencedEvent
	err := row.Scan(&event.sequence, &event.doc)
	return event, err
}
