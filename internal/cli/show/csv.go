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

// maxCell is under the 32,767 characters that a spreadsheet's cell holds.
const maxCell = 30_000

// formula matches where a spreadsheet would start a formula: at the start of a
// cell, or after a semicolon, at which it splits lines in many locales.
var formula = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[-=+@＝＋－＠])`)

// CSVHeader writes the names of a row's columns.
func CSVHeader(w io.Writer, row Row) error {
	return record(w, row, func(c cell) string { return c.name })
}

// CSV writes one row on one line, with times in UTC and text that a spreadsheet takes as text.
func CSV(w io.Writer, row Row) error {
	return record(w, row, func(c cell) string {
		switch value := c.value.(type) {
		case int:
			return strconv.Itoa(value)
		case float64:
			return strconv.FormatFloat(math.Round(value*1e6)/1e6, 'f', -1, 64)
		case time.Time:
			if value.IsZero() {
				return ""
			}
			return value.UTC().Format(time.RFC3339)
		}
		return formula.ReplaceAllString(text.Line(fmt.Sprint(c.value), maxCell), "$1'$2")
	})
}

func record(w io.Writer, row Row, write func(cell) string) error {
	var fields []string
	for _, c := range row.only(sheet) {
		fields = append(fields, write(c))
	}
	return csv.NewWriter(w).WriteAll([][]string{fields})
}
