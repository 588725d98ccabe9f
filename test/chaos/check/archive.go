package check

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Archive is what the public views hold.
type Archive struct {
	Rows map[Key]Row
	// Events counts the rows of each event id.
	Events map[string]int
}

// Row is a pod's or a task's record.
type Row struct {
	State, Task string
	Deleted     bool
	Restarts    int
}

// ReadArchive reads the views as of one moment.
func ReadArchive(ctx context.Context, url string) (Archive, error) {
	a := Archive{Rows: map[Key]Row{}, Events: map[string]int{}}
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return a, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `
		SELECT 'pod', uid, coalesce(state, ''), coalesce(task_id, ''), deleted_at IS NOT NULL, restarts FROM taskwire.pods
		UNION ALL SELECT 'task', id, coalesce(state, ''), id, deleted_at IS NOT NULL, 0 FROM taskwire.tasks
		UNION ALL SELECT 'event', id, '', '', false, 0 FROM taskwire.events`)
	var key Key
	var row Row
	_, err = pgx.ForEachRow(rows, []any{&key.Kind, &key.UID, &row.State, &row.Task, &row.Deleted, &row.Restarts}, func() error {
		if key.Kind == "event" {
			a.Events[key.UID]++
		} else {
			a.Rows[key] = row
		}
		return nil
	})
	return a, err
}

func (v *Verdict) judgeArchive(e Evidence, ends map[Key]end) {
	for _, o := range e.Ledger.Objects {
		row, found := e.Archive.Rows[o.Key]
		end := ends[o.Key]
		if !found {
			if end.published || end.whole {
				v.add(WrongRecord, "%s has no row", o)
			}
			continue
		}
		v.Records++
		want := Row{State: o.state(), Task: o.Task, Deleted: o.has("deleted")}
		if end.allows(o, row.State) {
			want.State = row.State
		}
		if o.has("restarted") {
			want.Restarts = 1
		}
		if !end.whole && want.Deleted { // Its restart may have gone with it.
			want.Restarts = min(want.Restarts, row.Restarts)
		}
		if row != want {
			v.add(WrongRecord, "%s is %+v, want %+v", o, row, want)
		}
	}
	for key := range e.Archive.Rows {
		if _, written := ends[key]; !written {
			v.add(WrongRecord, "%s %s has a row, and is not in the ledger", key.Kind, key.UID)
		}
	}
	for _, m := range e.Stream {
		if m.Event == nil {
			continue
		}
		if _, subject := m.Event.about(); subject != nil && e.Archive.Events[m.Event.ID] != 1 {
			v.add(WrongRecord, "%s at sequence %d (%s) has %d rows", m.Event.Type, m.Seq, clock(m.Stored), e.Archive.Events[m.Event.ID])
		}
	}
}
