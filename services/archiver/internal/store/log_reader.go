package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// LogReader reads the event log in order, for followers. It has connections of its own, so that they take none from
// the rest of the API.
type LogReader struct {
	pool *pgxpool.Pool
	// A page is full at pageEvents events or at pageBytes.
	pageEvents int
	pageBytes  int
}

// Tail returns the reader for the newest events, which are read once for all followers.
func (s *Store) Tail() LogReader { return LogReader{pool: s.tail, pageEvents: 500, pageBytes: 2 << 20} }

// Backlog returns the reader for followers that are behind. Its pages are small, since each of them holds one.
func (s *Store) Backlog() LogReader {
	return LogReader{pool: s.backlog, pageEvents: 128, pageBytes: 256 << 10}
}

// maxScannedSequences bounds the work for one page when a filter matches little.
const maxScannedSequences = 20_000

// presentColumns are the fields of the [LogCursor] at the end of the log.
const presentColumns = `
	coalesce((SELECT id FROM taskwire.segments ORDER BY number DESC LIMIT 1), 0),
	coalesce((SELECT stream_seq FROM taskwire.read_position), 0),
	coalesce((SELECT stamp / 1000 FROM taskwire.read_position), 0)`

// Present returns the end of the log. It is cheap enough to poll.
func (r LogReader) Present(ctx context.Context) (LogCursor, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var c LogCursor
	err := r.pool.QueryRow(ctx, `SELECT `+presentColumns).Scan(&c.Segment, &c.Seq, &c.StoredMicros)
	return c, err
}

// selectSegmentOfSequence finds the segment of the present stream that sequence $1 is in, or else its first. Where
// one segment ends and the next starts, it gives the earlier, so that the notice between them is not missed.
const selectSegmentOfSequence = `
SELECT id, after_seq, least($1::bigint, last_seq)
FROM taskwire.segments
WHERE stream = (SELECT stream FROM taskwire.segments ORDER BY number DESC LIMIT 1)
ORDER BY CASE WHEN after_seq < $1::bigint THEN number END DESC NULLS LAST, number
LIMIT 1`

// CursorAt returns the place of a sequence of the present stream. Zero is before the first that was archived.
func (r LogReader) CursorAt(ctx context.Context, sequence uint64) (LogCursor, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var c LogCursor
	var startsAfter uint64
	err := r.pool.QueryRow(ctx, selectSegmentOfSequence, sequence).Scan(&c.Segment, &startsAfter, &c.Seq)
	if err != nil {
		return LogCursor{}, err
	}
	if sequence != 0 && sequence < startsAfter {
		return LogCursor{}, overtakenByStart
	}
	return c, nil
}

// beginLogRead takes its lock before its snapshot. Otherwise a partition could be dropped in between, and the
// transaction would see neither its events nor the note in pruned_events that they have gone.
const beginLogRead = beginRead + `;
LOCK TABLE taskwire.event_log IN ACCESS SHARE MODE`

// Read returns the page that follows a cursor, with the events that match the query and the caller's scope. If any
// such event can no longer be given, the error is an [Overtaken].
func (r LogReader) Read(ctx context.Context, from LogCursor, q Query) (LogPage, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	var page LogPage
	err := transact(ctx, r.pool, beginLogRead, func(tx pgx.Tx) error {
		current, err := readSegment(ctx, tx, from.Segment)
		if err != nil {
			return err
		}
		if err := current.checkCursor(ctx, tx, from, q); err != nil {
			return err
		}
		page, err = r.readEvents(ctx, tx, current, from, q)
		if err != nil {
			return err
		}

		page.Next = page.Through
		if page.Through.Reached(current.end) {
			current.endPage(&page)
		}
		return nil
	})
	return page, err
}

// selectLogEvents returns SQL that reads a segment's events from after @after to @through. In the first segment of
// an archive that was upgraded, a sequence can occur twice. WITH TIES keeps those events on one page.
func selectLogEvents(condition string) string {
	return `
SELECT
	stream_seq, stored_at,
	cluster, coalesce(namespace, ''), type, coalesce(task_id, ''), coalesce(` + eventCauseCode + `, ''),
	` + eventJSON + `
FROM (
	SELECT *
	FROM taskwire.event_log
	WHERE segment = @segment AND stream = @stream
		AND stream_seq > @after AND stream_seq <= @through
		AND ` + condition + `
	ORDER BY stream_seq
	FETCH FIRST (@limit) ROWS WITH TIES
) page
ORDER BY stream_seq, stored_at`
}

// readEvents returns a page with only its Events and Through set.
func (r LogReader) readEvents(ctx context.Context, tx pgx.Tx, in segment, from LogCursor, q Query) (LogPage, error) {
	page := LogPage{Through: in.end}
	if in.end.Seq-from.Seq > maxScannedSequences {
		page.Through = LogCursor{Segment: from.Segment, Seq: from.Seq + maxScannedSequences}
	}

	args := in.args(from)
	args["through"] = page.Through.Seq
	args["limit"] = r.pageEvents
	rows, err := tx.Query(ctx, selectLogEvents(eventCondition(ctx, q, args)), args)
	if err != nil {
		return LogPage{}, err
	}
	defer rows.Close()

	isFull := false
	last := from
	for rows.Next() {
		e, err := scanLogEvent(rows, from.Segment)
		if err != nil {
			return LogPage{}, err
		}
		if isFull && e.Cursor.Seq > last.Seq {
			break
		}
		page.Events = append(page.Events, e)
		last = e.Cursor
		page.OwnBytes += len(e.JSON)
		isFull = len(page.Events) >= r.pageEvents || page.OwnBytes >= r.pageBytes
	}
	if isFull {
		page.Through = last
	}
	rows.Close()
	return page, rows.Err()
}

func scanLogEvent(row pgx.Row, segmentID int64) (LogEvent, error) {
	e := LogEvent{Cursor: LogCursor{Segment: segmentID}}
	var storedAt time.Time
	err := row.Scan(&e.Cursor.Seq, &storedAt, &e.cluster, &e.namespace, &e.eventType, &e.taskID, &e.causeCode, &e.JSON)
	e.Cursor.StoredMicros = storedAt.UnixMicro()

	// The data is stored as it was published. In JSON a line can end only where a space would do as well.
	for i, char := range e.JSON {
		if char == '\n' || char == '\r' {
			e.JSON[i] = ' '
		}
	}
	return e, err
}
