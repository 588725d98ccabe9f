package store

// This file bounds in bytes what a query returns. A limit on rows is not enough, since a pod can have 1 KB or 100.

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"
)

const (
	// maxPageBytes is for the items of a list's page, the pods of a task's detail, and the events of a node's history.
	maxPageBytes = 4 << 20
	// maxPartBytes is for each of the other lists in a task's detail.
	maxPartBytes = 2 << 20
	// maxRowBytes is the most that is accepted from Postgres as one row. Only a document that was made to print far
	// longer than it was published can reach it.
	maxRowBytes = 16 << 20
)

// byteLimit counts rows against a number of bytes. The first row always fits, so that every page makes progress.
type byteLimit struct{ max, used int }

// admits counts a row, and reports whether it fits. Once one has not, no later one does.
func (l *byteLimit) admits(row pgx.CollectableRow) bool {
	isFirst := l.used == 0
	l.used += rowBytes(row)
	return isFirst || l.used <= l.max
}

func rowBytes(row pgx.CollectableRow) int {
	size := 0
	for _, column := range row.RawValues() {
		size += len(column)
	}
	return size
}

// queryFirstRows is queryRows for the first rows that fit in maxBytes. It also reports whether it left any out.
// It appends to items, which must not be nil.
func queryFirstRows[T any](
	ctx context.Context, tx pgx.Tx, sql string, args pgx.NamedArgs, maxBytes int, items []T, scan pgx.RowToFunc[T],
) (_ []T, isCut bool, _ error) {
	rows, err := tx.Query(ctx, sql, args)
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()

	limit := byteLimit{max: maxBytes}
	for rows.Next() {
		if !limit.admits(rows) {
			isCut = true
			break
		}
		item, err := scan(rows)
		if err != nil {
			return nil, false, err
		}
		items = append(items, item)
	}
	rows.Close()
	return items, isCut, rows.Err()
}

// queryLastRows is queryRows for the last rows that fit in maxBytes. It also reports whether it left any out.
func queryLastRows[T any](
	ctx context.Context, tx pgx.Tx, sql string, args pgx.NamedArgs, maxBytes int, scan pgx.RowToFunc[T],
) (_ []T, isCut bool, _ error) {
	rows, err := tx.Query(ctx, sql, args)
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()

	items := []T{}
	var sizes []int
	used := 0
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, false, err
		}
		items = append(items, item)
		sizes = append(sizes, rowBytes(rows))
		used += rowBytes(rows)

		for used > maxBytes && len(items) > 1 {
			used -= sizes[0]
			clear(items[:1]) // The slice's array would otherwise keep it in memory.
			items, sizes = items[1:], sizes[1:]
			isCut = true
		}
	}
	return items, isCut, rows.Err()
}

// scanDocument is for a query whose one column is JSON. It trusts Postgres on that, and does not parse it.
func scanDocument(row pgx.CollectableRow) (json.RawMessage, error) {
	var doc []byte
	err := row.Scan(&doc)
	return doc, err
}
