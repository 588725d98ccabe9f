package check

// This file reads the archive, through its public views and its API alone.

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
)

// Archive is what the public views in Postgres hold, and what the API says of usage.
type Archive struct {
	// Read is the time that it took to read all of this.
	Read Span
	// Rows holds the pods and the tasks.
	Rows map[Key]Row
	// Events counts the rows that have each event id.
	Events map[string]int
	// Interruptions has the rows of each task id, in the order of their numbers.
	Interruptions map[string][]EventInterruption
	// BlamedPods has the name of the pod in the cause of each task id.
	BlamedPods map[string]string
	// Held has the time from scheduled_at to finished_at for each pod's UID. A NULL is the zero time.
	Held map[string]Span
	// Usage has that of each task id.
	Usage map[string]Usage
	// Records has everything about the tasks that [ReadArchive] was asked to read in full.
	Records map[string]TaskRecords
}

// Row is the record of a pod or a task.
type Row struct {
	State, Task string
	Deleted     bool
	Restarts    int
}

// rowsQuery reads the three views in one statement, so that it sees them all as of the same moment.
const rowsQuery = `
	SELECT 'pod', uid, coalesce(state, ''), coalesce(task_id, ''), deleted_at IS NOT NULL, restarts,
		'', scheduled_at, finished_at
	FROM taskwire.pods
	UNION ALL
	SELECT 'task', id, coalesce(state, ''), id, deleted_at IS NOT NULL, 0, coalesce(cause->>'pod', ''), NULL, NULL
	FROM taskwire.tasks
	UNION ALL
	SELECT 'event', id, '', '', false, 0, '', NULL, NULL FROM taskwire.events`

const interruptionsQuery = `
	SELECT task_id, number, coalesce(pod, ''), coalesce(cause_code, ''), coalesce((cause->>'exitCode')::integer, 0)
	FROM taskwire.interruptions ORDER BY task_id, number`

// recordsQuery returns an object for each task, which has the task's rows in each view as JSON text.
const recordsQuery = `
	SELECT task, jsonb_build_object(
		'tasks', (SELECT jsonb_agg(t)::text FROM taskwire.tasks t WHERE id = task),
		'pods', (SELECT jsonb_agg(p ORDER BY uid)::text FROM taskwire.pods p WHERE task_id = task),
		'interruptions', (SELECT jsonb_agg(i ORDER BY number)::text FROM taskwire.interruptions i WHERE task_id = task),
		'alerts', (SELECT jsonb_agg(a ORDER BY id)::text FROM taskwire.alerts a WHERE task_id = task),
		'events', (SELECT jsonb_agg(stream_seq ORDER BY stream_seq)::text FROM taskwire.events WHERE task_id = task)
	)
	FROM unnest($1::text[]) AS task`

// ReadArchive reads a database, and the API of an archiver that uses it. It reads the tasks in inFull in full.
func ReadArchive(ctx context.Context, databaseURL, archiverURL string, inFull []string) (Archive, error) {
	archive := Archive{Read: Span{From: time.Now()}}
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return archive, err
	}
	defer conn.Close(ctx)

	if err := archive.readRows(ctx, conn); err != nil {
		return archive, err
	}
	if archive.Interruptions, err = readInterruptions(ctx, conn); err != nil {
		return archive, err
	}
	if archive.Usage, err = readUsage(ctx, archiverURL); err != nil {
		return archive, err
	}
	err = archive.readRecords(ctx, conn, inFull)
	archive.Read.To = time.Now()
	return archive, err
}

func (a *Archive) readRows(ctx context.Context, conn *pgx.Conn) error {
	a.Rows = map[Key]Row{}
	a.Events = map[string]int{}
	a.BlamedPods = map[string]string{}
	a.Held = map[string]Span{}

	var key Key
	var row Row
	var blamedPod string
	var scheduledAt, finishedAt zeronull.Timestamptz
	columns := []any{
		&key.Kind, &key.UID, &row.State, &row.Task, &row.Deleted, &row.Restarts, &blamedPod, &scheduledAt, &finishedAt,
	}
	rows, _ := conn.Query(ctx, rowsQuery) // ForEachRow returns the query's error.
	_, err := pgx.ForEachRow(rows, columns, func() error {
		switch key.Kind {
		case "event":
			a.Events[key.UID]++
		case "task":
			a.Rows[key] = row
			a.BlamedPods[key.UID] = blamedPod
		case "pod":
			a.Rows[key] = row
			a.Held[key.UID] = Span{time.Time(scheduledAt), time.Time(finishedAt)}
		}
		return nil
	})
	return err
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

// readRecords needs the usage to have been read.
func (a *Archive) readRecords(ctx context.Context, conn *pgx.Conn, tasks []string) error {
	a.Records = map[string]TaskRecords{}
	var task string
	var rowsByView map[string]string
	rows, _ := conn.Query(ctx, recordsQuery, tasks) // ForEachRow returns the query's error.
	_, err := pgx.ForEachRow(rows, []any{&task, &rowsByView}, func() error {
		a.Records[task] = TaskRecords{Rows: rowsByView, Usage: a.Usage[task]}
		rowsByView = nil // The next row would otherwise be decoded into the same map.
		return nil
	})
	return err
}
