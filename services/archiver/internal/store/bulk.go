package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// bulkStatement is SQL that handles many rows at once. It has one array parameter
// for each column, which it usually turns back into rows with unnest. The rows
// {"a", 1} and {"b", 2} are sent as $1 = {a,b} and $2 = {1,2}.
type bulkStatement struct {
	sql  string
	rows []row
	// onResult, if set, is called with each row that the statement returns, as text.
	onResult func(columns [][]byte)
}

// execBulk runs the statements in order, in one round trip. It skips those that
// have no rows.
//
// It sends the arrays in binary. A [pgx.Batch] without prepared statements would
// send text, in which every quote of every JSON document has to be escaped. For the
// events of `make bench BENCH=CatchingUp`, that costs this process 14% more CPU per write.
func execBulk(ctx context.Context, tx pgx.Tx, statements ...bulkStatement) error {
	var batch pgconn.Batch
	var sent []bulkStatement
	for _, statement := range statements {
		if len(statement.rows) == 0 {
			continue
		}
		arrays, arrayOIDs, err := encodeColumns(tx.Conn().TypeMap(), statement.rows)
		if err != nil {
			return err
		}
		batch.ExecParams(statement.sql, arrays, arrayOIDs, []int16{pgtype.BinaryFormatCode}, nil)
		sent = append(sent, statement)
	}
	if len(sent) == 0 {
		return nil
	}

	results, err := tx.Conn().PgConn().ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return err
	}
	for i, result := range results {
		if sent[i].onResult == nil {
			continue
		}
		for _, columns := range result.Rows {
			sent[i].onResult(columns)
		}
	}
	return nil
}

// encodeColumns returns each column of the rows as a binary array, and its type.
func encodeColumns(types *pgtype.Map, rows []row) (arrays [][]byte, arrayOIDs []uint32, err error) {
	values := make(pgtype.FlatArray[any], len(rows))
	for column := range rows[0] {
		for i := range rows {
			values[i] = rows[i][column]
		}
		oid, err := arrayOID(types, values[0])
		if err != nil {
			return nil, nil, err
		}
		array, err := types.Encode(oid, pgtype.BinaryFormatCode, values, make([]byte, 0, likelySize(values)))
		if err != nil {
			return nil, nil, err
		}
		arrays = append(arrays, array)
		arrayOIDs = append(arrayOIDs, oid)
	}
	return arrays, arrayOIDs, nil
}

// likelySize returns about how many bytes a column takes as a binary array. A column of documents has megabytes, and a
// buffer that had to grow to that size would be copied many times.
func likelySize(values []any) int {
	const headerBytes, lengthBytes, numberBytes = 20, 4, 8
	size := headerBytes
	for _, value := range values {
		size += lengthBytes
		switch value := value.(type) {
		case string:
			size += len(value)
		case *string:
			if value != nil {
				size += len(*value)
			}
		default:
			size += numberBytes
		}
	}
	return size
}

// arrayOID returns the Postgres type of an array of such Go values: text[] for a
// string, for example. The SQL casts it further where it needs to, as to jsonb[].
func arrayOID(types *pgtype.Map, element any) (uint32, error) {
	if elementType, ok := types.TypeForValue(element); ok {
		// Postgres names an array type by putting an underscore before its element's name.
		if arrayType, ok := types.TypeForName("_" + elementType.Name); ok {
			return arrayType.OID, nil
		}
	}
	return 0, fmt.Errorf("a row cannot hold a %T", element)
}
