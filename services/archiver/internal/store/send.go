package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// step is a statement that unnests one array for each column of its rows.
type step struct {
	sql  string
	rows []row
}

// run sends the steps in one round trip, and returns each one's rows as text.
// The arrays are binary: as text, every quote of a document would be escaped here
// and unescaped there.
func run(ctx context.Context, tx pgx.Tx, steps ...step) ([][][][]byte, error) {
	var batch pgconn.Batch
	var sent []int
	for i, s := range steps {
		if len(s.rows) == 0 {
			continue
		}
		arrays, types := make([][]byte, len(s.rows[0])), make([]uint32, len(s.rows[0]))
		for column := range arrays {
			arrays[column], types[column] = array(s.rows, column)
		}
		batch.ExecParams(s.sql, arrays, types, []int16{pgtype.BinaryFormatCode}, nil)
		sent = append(sent, i)
	}
	answers := make([][][][]byte, len(steps))
	if len(sent) == 0 {
		return answers, nil
	}
	results, err := tx.Conn().PgConn().ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		answers[sent[i]] = result.Rows
	}
	return answers, nil
}

// plain follows a pointer. For nil it gives a zero value of the type, and false.
func plain(value any) (any, bool) {
	switch v := value.(type) {
	case *string:
		return pointee(v)
	case *int:
		return pointee(v)
	case *bool:
		return pointee(v)
	case *time.Time:
		return pointee(v)
	}
	return value, true
}

func pointee[T any](p *T) (any, bool) {
	if p == nil {
		return *new(T), false
	}
	return *p, true
}

// postgresEpoch is 2000-01-01 in Unix microseconds.
const postgresEpoch = 946_684_800_000_000

// array is one column in the form that array_recv reads, and its type.
//
//nolint:gosec // The conversions keep a number's bits, and a batch is far smaller than 4 GiB.
func array(rows []row, column int) (out []byte, arrayType uint32) {
	var elementType uint32
	number := func(n int64) { out = binary.BigEndian.AppendUint64(append(out, 0, 0, 0, 8), uint64(n)) }
	out = make([]byte, 20, 20+16*len(rows))
	for _, r := range rows {
		start := len(out)
		value, present := plain(r[column])
		switch v := value.(type) {
		case string:
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(v))), v...)
			elementType, arrayType = pgtype.TextOID, pgtype.TextArrayOID
		case []byte:
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(v))), v...)
			elementType, arrayType = pgtype.ByteaOID, pgtype.ByteaArrayOID
		case bool:
			if out = append(out, 0, 0, 0, 1, 0); v {
				out[len(out)-1] = 1
			}
			elementType, arrayType = pgtype.BoolOID, pgtype.BoolArrayOID
		case time.Time:
			number(v.UnixMicro() - postgresEpoch)
			elementType, arrayType = pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID
		default:
			number(integer(v))
			elementType, arrayType = pgtype.Int8OID, pgtype.Int8ArrayOID
		}
		if !present {
			out = append(out[:start], 0xff, 0xff, 0xff, 0xff)
		}
	}
	// One dimension, which may have nulls, and is numbered from 1.
	for i, field := range []uint32{1, 1, elementType, uint32(len(rows)), 1} {
		binary.BigEndian.PutUint32(out[4*i:], field)
	}
	return out, arrayType
}

func integer(value any) int64 {
	switch v := value.(type) {
	case int:
		return int64(v)
	case int64:
		return v
	case uint64:
		return int64(v) //nolint:gosec // It is a sequence on the stream.
	}
	panic(fmt.Sprintf("a row cannot hold a %T", value))
}

var copyEscaper = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// copyRows runs a COPY FROM STDIN. pgx's own would prepare a statement first.
func copyRows(ctx context.Context, tx pgx.Tx, sql string, rows []row) error {
	if len(rows) == 0 {
		return nil
	}
	var out []byte
	for _, r := range rows {
		for _, field := range r {
			value, present := plain(field)
			if !present {
				out = append(out, `\N`+"\t"...)
				continue
			}
			switch v := value.(type) {
			case string:
				out = append(out, copyEscaper.Replace(v)...)
			case time.Time:
				out = v.UTC().AppendFormat(out, "2006-01-02T15:04:05.999999Z")
			default:
				out = strconv.AppendInt(out, integer(v), 10)
			}
			out = append(out, '\t')
		}
		out[len(out)-1] = '\n'
	}
	_, err := tx.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(out), sql)
	return err
}
