package check

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Archive is what the public views in Postgres hold.
type Archive struct {
	// Rows holds the pods and the tasks.
	Rows map[Key]Row
	// Events counts the rows that have each event id.
	Events map[string]int
	// Interruptions has the rows of each task id, in the order of their numbers.
	Interruptions map[string][]EventInterruption
}

// Row is the record of a pod or a task.
type Row struct {
	State, Task string
	Deleted     bool
	Restarts    int
}

// archiveQuery reads the three views in one statement, so that it sees them all as of the same moment.
const archiveQuery = `
	SELECT 'pod', uid, coalesce(state, ''), coalesce(task_id, ''), deleted_at IS NOT NULL, restarts FROM taskwire.pods
	UNION ALL SELECT 'task', id, coalesce(state, ''), id, deleted_at IS NOT NULL, 0 FROM taskwire.tasks
	UNION ALL SELECT 'event', id, '', '', false, 0 FROM taskwire.events`

const interruptionsQuery = `
	SELECT task_id, number, coalesce(pod, ''), coalesce(cause_code, ''), coalesce((cause->>'exitCode')::integer, 0)
	FROM taskwire.interruptions ORDER BY task_id, number`

// ReadArchive reads the public views of the database at url.
func ReadArchive(ctx context.Context, url string) (Archive, error) {
	archive := Archive{Rows: map[Key]Row{}, Events: map[string]int{}}
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return archive, err
	}
	defer conn.Close(ctx)

	var key Key
	var row Row
	columns := []any{&key.Kind, &key.UID, &row.State, &row.Task, &row.Deleted, &row.Restarts}
	rows, _ := conn.Query(ctx, archiveQuery) // ForEachRow returns the query's error.
	_, err = pgx.ForEachRow(rows, columns, func() error {
		if key.Kind == "event" {
			archive.Events[key.UID]++
		} else {
			archive.Rows[key] = row
		}
		return nil
	})
	if err != nil {
		return archive, err
	}
	archive.Interruptions, err = readInterruptions(ctx, conn)
	return archive, err
}

func readInterruptions(ctx context.Context, conn *pgx.Conn) (map[string][]EventInterruption, error) {
	byTask := map[string][]EventInterruption{}
	var task string
	var row EventInterruption
	columns := []any{&task, &row.Number, &row.Cause.Pod, &row.Cause.Code, &row.Cause.ExitCode}
	rows, _ := conn.Query(ctx, interruptionsQuery) // ForEachRow returns the query's error.
	_, err := pgx.ForEachRow(rows, columns, func() error {
		byTask[task] = append(byTask[task], row)
		return nil
	})
	return byTask, err
}

// checkArchive checks that Postgres has the right row for each object in the ledger, and for no other object. It also
// checks that each event about a pod, a task or an alert was archived once.
func (r *Report) checkArchive(e Evidence, coverages map[Key]coverage) {
	for _, o := range e.Ledger.Objects {
		r.checkRow(o, e.Archive, coverages[o.Key])
	}
	for key := range e.Archive.Rows {
		if _, inLedger := coverages[key]; !inLedger {
			r.add(WrongRecord, "%s %s has a row, and is not in the ledger", key.Kind, key.UID)
		}
	}
	for _, m := range e.Stream {
		if m.Event == nil {
			continue
		}
		_, object := m.Event.object()
		rowCount := e.Archive.Events[m.Event.ID]
		if object != nil && rowCount != 1 {
			r.add(WrongRecord, "%s at sequence %d (%s) has %d rows", m.Event.Type, m.Seq, timeOfDay(m.Stored), rowCount)
		}
	}
}

func (r *Report) checkRow(o *Object, archive Archive, c coverage) {
	row, found := archive.Rows[o.Key]
	if !found {
		// An object that came and went inside a gap leaves no trace.
		hiddenByGap := c.lostInGap && !c.published
		if !hiddenByGap {
			r.add(WrongRecord, "%s has no row", o)
		}
		return
	}
	r.Records++

	want := Row{State: o.finalState(), Task: o.Task, Deleted: o.has("deleted"), Restarts: o.restarts()}
	if c.allowsState(o, row.State) {
		want.State = row.State
	}
	if c.lostInGap && want.Deleted {
		// Restarts may be among the lost events, and no list can show them once the pod is gone.
		want.Restarts = min(want.Restarts, row.Restarts)
	}
	if row != want {
		r.add(WrongRecord, "%s is %+v, want %+v", o, row, want)
	}
}
