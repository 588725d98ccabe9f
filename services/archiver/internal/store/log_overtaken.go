package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Overtaken is an error that says why the log no longer goes on from a cursor.
type Overtaken string

func (o Overtaken) Error() string { return string(o) }

const (
	overtakenByRetention Overtaken = "retention has removed events that follow this cursor"
	overtakenByRestore   Overtaken = "the archive does not reach this cursor, as after a restore of its database"
	overtakenByStart     Overtaken = "the archive begins after this cursor"
)

// segment is a row of the table segments, with what follows it.
type segment struct {
	number int32
	stream string
	// end is the segment's last place so far.
	end LogCursor
	// next is the start of the next segment, and notice is what followers are told there. Both are zero in the last.
	next   LogCursor
	notice LogNotice
}

const selectSegment = `
SELECT
	s.number, s.stream, coalesce(s.last_seq, p.stream_seq, 0), coalesce(p.stamp / 1000, 0),
	coalesce(next.id, 0), coalesce(next.after_seq, 0),
	coalesce(next.notice, ''), coalesce(next.reason, ''), coalesce(next.started_at, 'epoch')
FROM taskwire.segments s
LEFT JOIN taskwire.segments next ON next.number = s.number + 1
LEFT JOIN taskwire.read_position p ON s.last_seq IS NULL
WHERE s.id = $1`

func readSegment(ctx context.Context, tx pgx.Tx, id int64) (segment, error) {
	s := segment{end: LogCursor{Segment: id}}
	err := tx.QueryRow(ctx, selectSegment, id).Scan(
		&s.number, &s.stream, &s.end.Seq, &s.end.StoredMicros,
		&s.next.Segment, &s.next.Seq,
		&s.notice.Kind, &s.notice.Reason, &s.notice.At,
	)
	if errors.Is(err, pgx.ErrNoRows) {
		return segment{}, overtakenByRestore
	}
	return s, err
}

// args returns the arguments that name a place in the segment.
func (s segment) args(at LogCursor) pgx.NamedArgs {
	return pgx.NamedArgs{"segment": s.number, "stream": s.stream, "after": at.Seq}
}

// endPage completes a page that has reached the segment's end.
func (s segment) endPage(page *LogPage) {
	if s.next == (LogCursor{}) {
		page.CaughtUp = true
		return
	}
	page.Next = s.next
	if s.notice.Kind != noNotice {
		page.Notice = &s.notice
	}
}

// isRewritten is true if the last event up to the cursor was stored later than the cursor's own message. The
// database and the stream were then restored together, and other events have taken the same sequences.
const isRewritten = `@stored_micros::bigint <> 0 AND coalesce((
	SELECT extract(epoch FROM stored_at) * 1000000 > @stored_micros::bigint
	FROM taskwire.event_log
	WHERE segment = @segment AND stream = @stream AND stream_seq BETWEEN @earliest AND @after
	ORDER BY stream_seq DESC, stored_at
	LIMIT 1
), false)`

// wasPruned returns SQL that is true if retention has removed an event after the cursor that the query may match.
// What was removed is known by cluster, namespace and type. So a task stands for its whole namespace here, and a
// cause for any event.
func wasPruned(ctx context.Context, q Query, args pgx.NamedArgs) string {
	filters := commonFilters.with(filterSQL{
		"type": "type = @type",
		"task": `NOT EXISTS (
			SELECT FROM taskwire.task_records t
			WHERE t.id = @task AND (t.cluster, t.namespace) IS DISTINCT FROM (pruned.cluster, pruned.namespace)` +
			andInScope(ctx, namespaceInScope, args) + `)`,
	})
	return `EXISTS (
	SELECT FROM taskwire.pruned_events pruned
	WHERE (segment, last_seq) > (@segment::integer, @after::bigint)
		AND (segment > @segment OR stream = @stream)
		AND ` + q.where(filters, args) + andInScope(ctx, eventInScope, args) + `
)`
}

// checkCursor returns an [Overtaken] unless the log still has all that a follower at the cursor is owed.
func (s segment) checkCursor(ctx context.Context, tx pgx.Tx, c LogCursor, q Query) error {
	if c.Seq > s.end.Seq {
		return overtakenByRestore
	}

	args := s.args(c)
	args["stored_micros"] = c.StoredMicros
	args["earliest"] = c.Seq - min(c.Seq, maxScannedSequences)
	var rewritten, pruned bool
	err := tx.QueryRow(ctx, `SELECT `+isRewritten+`, `+wasPruned(ctx, q, args), args).Scan(&rewritten, &pruned)
	switch {
	case err != nil:
		return err
	case rewritten:
		return overtakenByRestore
	case pruned:
		return overtakenByRetention
	}
	return nil
}
