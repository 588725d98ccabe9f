package show

import (
	"io"

	"github.com/taskwire/taskwire/internal/util/csvtext"
)

// CSVHeader writes the names of a row's columns.
func CSVHeader(w io.Writer, row Row) error {
	var names []any
	for _, c := range row.cellsIn(csvFile) {
		names = append(names, c.column)
	}
	return csvtext.WriteLine(w, names)
}

// CSV writes one row on one line. Times are in UTC, and no text is left that a spreadsheet would run as a formula.
func CSV(w io.Writer, row Row) error {
	var values []any
	for _, c := range row.cellsIn(csvFile) {
		values = append(values, c.value)
	}
	return csvtext.WriteLine(w, values)
}
