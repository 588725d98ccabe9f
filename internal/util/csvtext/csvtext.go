// Package csvtext writes lines of CSV that are safe to open in a spreadsheet.
package csvtext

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
	// maxFieldBytes is under the 32,767 characters that a spreadsheet's cell holds.
	maxFieldBytes = 30_000
	// sixDecimals is the scale at which numbers are rounded.
	sixDecimals = 1e6
)

// formulaStart matches where a spreadsheet would start a formula: at one of "-=+@" or their full-width forms, after
// any spaces and quotes. That can be at the start of a field or after a semicolon, because spreadsheets in many
// locales split lines at semicolons.
var formulaStart = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[-=+@＝＋－＠])`)

// WriteLine writes the values on one line. Times are in UTC, and a nil *float64 is an empty field. Whatever is not a
// time or a number is text, of which nothing is left that a spreadsheet would run as a formula.
func WriteLine(w io.Writer, values []any) error {
	fields := make([]string, len(values))
	for i, value := range values {
		fields[i] = format(value)
	}
	return csv.NewWriter(w).WriteAll([][]string{fields})
}

func format(value any) string {
	switch value := value.(type) {
	case int:
		return strconv.Itoa(value)
	case float64:
		rounded := math.Round(value*sixDecimals) / sixDecimals
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	case *float64:
		if value == nil {
			return ""
		}
		return format(*value)
	case time.Time:
		if value.IsZero() {
			return ""
		}
		return value.UTC().Format(time.RFC3339)
	default:
		line := text.Line(fmt.Sprint(value), maxFieldBytes)
		return formulaStart.ReplaceAllString(line, "$1'$2") // A leading apostrophe makes a cell text.
	}
}
