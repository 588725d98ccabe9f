package show

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// form is a set of the forms in which a column appears.
type form int

const (
	narrow form = 1 << iota
	wide
	sheet

	tables = narrow | wide
	detail = wide | sheet
	always = tables | sheet
)

// cell has its column's name in snake_case. A value that is a string is outside
// text; a time or a number is written as suits the form.
type cell struct {
	name  string
	in    form
	value any
}

// Row is one record, as cells.
type Row []cell

func (r Row) only(f form) Row {
	return slices.DeleteFunc(slices.Clone(r), func(c cell) bool { return c.in&f == 0 })
}

// Layout is how a table is set out.
type Layout struct{ Wide, NoHeaders bool }

// Table writes rows of one kind. Unless it is wide, it has a column for the
// cluster only if there are several.
func (s Style) Table(w io.Writer, rows []Row, layout Layout) error {
	if len(rows) == 0 {
		return nil
	}
	chosen, skip := narrow, 0
	if layout.Wide {
		chosen = wide
	}
	if first := rows[0][0]; first.name == "cluster" && !layout.Wide && !slices.ContainsFunc(rows, func(r Row) bool { return r[0] != first }) {
		skip = 1
	}
	if !layout.NoHeaders {
		titles := slices.Clone(rows[0])
		for i, c := range titles {
			titles[i].value = strings.ToUpper(strings.ReplaceAll(c.name, "_", "-"))
		}
		rows = append([]Row{titles}, rows...)
	}
	var padded strings.Builder
	out := tabwriter.NewWriter(&padded, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(out, s.line(row[skip:].only(chosen)))
	}
	_ = out.Flush() // A builder takes everything.
	_, err := io.WriteString(w, padding.ReplaceAllString(padded.String(), "\n"))
	return err
}

// padding is what an empty last cell leaves.
var padding = regexp.MustCompile(` +\n`)

// line leaves no cell but the last empty, so that awk counts columns rightly.
func (s Style) line(row Row) string {
	words := make([]string, len(row))
	for i, c := range row {
		switch value := c.value.(type) {
		case time.Time:
			words[i] = clock(value)
		case float64:
			words[i] = fmt.Sprintf("%.2f", value)
		default:
			words[i] = safe(fmt.Sprint(value))
		}
		if words[i] == "" && i < len(row)-1 {
			words[i] = "<none>"
		}
		if c.name == "state" { // The title is painted too, so that the codes take equal room.
			words[i] = s.paint(colourOf(words[i]), words[i])
		}
	}
	return strings.Join(words, "\t")
}

func age(since, now time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(now.Sub(since), 0))
}

func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}
