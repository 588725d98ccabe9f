package show

import (
	"cmp"
	"slices"

	"github.com/taskwire/taskwire/pkg/events"
)

// Row is one record, with the cells of every output format. Each format takes the cells that are meant for it.
type Row []cell

// cell is one value of a Row.
type cell struct {
	// column is the column's name in snake_case, as CSV has it. A table writes it like TASK-ID.
	column string
	// in is the set of formats that have this column.
	in formats
	// value is written as suits the format if it is a time or a number. Anything else is treated as untrusted text.
	value any
}

// formats is a set of output formats.
type formats int

const (
	narrowTable formats = 1 << iota // the default
	wideTable                       // -o wide
	csvFile                         // -o csv

	noFormat   formats = 0
	bothTables         = narrowTable | wideTable
	wideAndCSV         = wideTable | csvFile
	allFormats         = bothTables | csvFile
)

// cellsIn returns the cells that a format has.
func (r Row) cellsIn(format formats) Row {
	return slices.DeleteFunc(slices.Clone(r), func(c cell) bool { return c.in&format == 0 })
}

// causeCells returns the cells of a cause, which may be nil: one in the given tables, and three in CSV.
func causeCells(cause *events.Cause, tables formats) Row {
	fields := cmp.Or(cause, &events.Cause{})
	return Row{
		{column: "cause", in: tables, value: formatCause(cause)},
		{column: "cause_code", in: csvFile, value: fields.Code},
		{column: "cause_fault", in: csvFile, value: fields.Fault},
		{column: "cause_summary", in: csvFile, value: fields.Summary},
	}
}
