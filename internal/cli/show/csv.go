package show

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	// maxCSVFieldBytes is under the 32,767 characters that a spreadsheet's cell holds.
	maxCSVFieldBytes = 30_000
	// sixDecimals is the scale at which numbers are rounded.
	sixDecimals = 1e6
)

// formulaStart matches where a spreadsheet would start a formula: at one of "-=+@" or their full-width forms, after
// any spaces and quotes. That can be at the start of a field or after a semicolon, because spreadsheets in many
// locales split lines at semicolons.
var formulaStart = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[-=+@＝＋－＠])`)

// CSVHeader writes the names of a row's columns.
func CSVHeader(w io.Writer, row Row) error {
	var names []string
	for _, c := range row.cellsIn(csvFile) {
		names = append(names, c.column)
	}
	return writeCSVLine(w, names)
}

// CSV writes one row on one line. Times are in UTC, and no text is left that a spreadsheet would run as a formula.
func CSV(w io.Writer, row Row) error {
	var fields []string
	for _, c := range row.cellsIn(csvFile) {
		fields = append(fields, csvText(c.value))
	}
	return writeCSVLine(w, fields)
}

func csvText(value any) string {
	switch value := value.(type) {
	case int:
		return strconv.Itoa(value)
	case float64:
		rounded := math.Round(value*sixDecimals) / sixDecimals
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	case time.Time:
		if value.IsZero() {
			return ""
		}
		return value.UTC().Format(time.RFC3339)
	default:
		line := text.Line(fmt.Sprint(value), maxCSVFieldBytes)
		return formulaStart.ReplaceAllString(line, "$1'$2") // A leading apostrophe makes a cell text.
	}
}

func writeCSVLine(w io.Writer, fields []string) error {
	return csv.NewWriter(w).WriteAll([][]string{fields})
}
