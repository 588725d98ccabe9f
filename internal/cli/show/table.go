package show

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// columnGap is the number of spaces between columns, as in kubectl's tables.
const columnGap = 3

// trailingSpaces matches the padding that an empty last cell leaves at the end of a line.
var trailingSpaces = regexp.MustCompile(` +\n`)

// Layout says how a table is set out.
type Layout struct {
	Wide      bool
	NoHeaders bool
}

// NewTabWriter returns a writer that aligns tab-separated cells into columns. Call its Flush at the end.
func NewTabWriter(w io.Writer) *tabwriter.Writer {
	return tabwriter.NewWriter(w, 0, 0, columnGap, ' ', 0)
}

// Table writes rows of one kind. A narrow table has a column for the cluster only if the rows are from several.
func (s Style) Table(w io.Writer, rows []Row, layout Layout) error {
	if len(rows) == 0 {
		return nil
	}
	format := narrowTable
	if layout.Wide {
		format = wideTable
	}
	hideCluster := !layout.Wide && startWithSameCluster(rows)
	if !layout.NoHeaders {
		rows = append([]Row{headerFor(rows[0])}, rows...)
	}

	var aligned strings.Builder
	table := NewTabWriter(&aligned)
	for _, row := range rows {
		if hideCluster {
			row = row[1:]
		}
		fmt.Fprintln(table, s.tableLine(row.cellsIn(format)))
	}
	_ = table.Flush() // Writing to a strings.Builder cannot fail.

	_, err := io.WriteString(w, trailingSpaces.ReplaceAllString(aligned.String(), "\n"))
	return err
}

// startWithSameCluster reports whether the first column is the cluster, and is the same in every row.
func startWithSameCluster(rows []Row) bool {
	first := rows[0][0]
	if first.column != "cluster" {
		return false
	}
	return !slices.ContainsFunc(rows, func(row Row) bool { return row[0] != first })
}

// headerFor returns a row whose values are the titles of another row's columns.
func headerFor(row Row) Row {
	header := slices.Clone(row)
	for i := range header {
		header[i].value = strings.ToUpper(strings.ReplaceAll(header[i].column, "_", "-"))
	}
	return header
}

// tableLine joins a row's cells with tabs.
func (s Style) tableLine(row Row) string {
	texts := make([]string, len(row))
	for i, c := range row {
		text := tableText(c.value)

		// Only the last cell may be empty, so that awk counts the columns correctly.
		isLast := i == len(row)-1
		if text == "" && !isLast {
			text = "<none>"
		}
		// The title is painted too. tabwriter counts escape codes as width, so every cell of the column needs them.
		if c.column == "state" {
			text = s.paint(colourOf(text), text)
		}
		texts[i] = text
	}
	return strings.Join(texts, "\t")
}

func tableText(value any) string {
	switch value := value.(type) {
	case time.Time:
		return formatTime(value)
	case float64:
		return fmt.Sprintf("%.2f", value)
	default:
		return sanitize(fmt.Sprint(value))
	}
}
