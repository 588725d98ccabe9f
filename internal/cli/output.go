package cli

import (
	"fmt"
	"io"
	"iter"

	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/cli/show"
)

// These are the values of -o. Each command takes some of them.
const (
	formatText = "text"
	formatWide = "wide"
	formatJSON = "json"
	formatYAML = "yaml"
	formatCSV  = "csv"
)

// encodeFunc writes one record with all its fields.
type encodeFunc func(w io.Writer, record any) error

// encoders has the formats that write whole records, where the others write chosen columns.
var encoders = map[string]encodeFunc{formatJSON: show.JSON, formatYAML: show.YAML}

// addOutputFlag adds -o for a command that prints text or JSON.
func addOutputFlag(flags *pflag.FlagSet) *choice {
	output := newChoice(formatText, formatJSON)
	flags.VarP(output, "output", "o", "text, or json for one object a line")
	return output
}

// listFormat says how a list of records is printed.
type listFormat struct {
	output    *choice
	noHeaders bool
}

// addListFormatFlags adds -o and --no-headers for a command that prints a list of records.
func addListFormatFlags(flags *pflag.FlagSet) *listFormat {
	format := &listFormat{output: newChoice(formatText, formatWide, formatJSON, formatYAML, formatCSV)}
	flags.VarP(format.output, "output", "o", "text, wide for more columns, json for one object a line, yaml or csv")
	flags.BoolVar(&format.noHeaders, "no-headers", false, "leave out the titles of a table or of CSV")
	return format
}

func (f *listFormat) isTable() bool {
	return f.output.value == formatText || f.output.value == formatWide
}

// recordList is a list of records to print.
type recordList[T any] struct {
	// name is what the records are called in "No tasks found."
	name    string
	records iter.Seq2[T, error]
	// toRow gives a record's columns for a table or CSV. It is also called with a zero record, for CSV's header.
	toRow func(*T) show.Row
	// footer follows the records in a table. The other formats leave it out.
	footer []show.Row
}

// print writes the list. JSON, YAML and CSV are written as the records arrive. A table is written once all have, so
// that its columns line up.
func (l recordList[T]) print(a *app, format *listFormat) error {
	if encode, ok := encoders[format.output.value]; ok {
		return l.printEncoded(a.stdout, encode)
	}
	if format.isTable() {
		return l.printTable(a, format)
	}
	return l.printCSV(a.stdout, format)
}

func (l recordList[T]) printEncoded(w io.Writer, encode encodeFunc) error {
	for record, err := range l.records {
		if err != nil {
			return err
		}
		if err := encode(w, record); err != nil {
			return err
		}
	}
	return nil
}

func (l recordList[T]) printTable(a *app, format *listFormat) error {
	var rows []show.Row
	for record, err := range l.records {
		if err != nil {
			return err
		}
		rows = append(rows, l.toRow(&record))
	}
	if len(rows) == 0 {
		fmt.Fprintf(a.stderr, "No %s found.\n", l.name)
		return nil
	}

	layout := show.Layout{Wide: format.output.value == formatWide, NoHeaders: format.noHeaders}
	return show.StyleFor(a.stdout).Table(a.stdout, append(rows, l.footer...), layout)
}

// printCSV holds the header back until the first record, or the end of an empty list. A request that fails at once
// thus prints nothing.
func (l recordList[T]) printCSV(w io.Writer, format *listFormat) error {
	headerPending := !format.noHeaders
	writeHeaderOnce := func() error {
		if !headerPending {
			return nil
		}
		headerPending = false
		return show.CSVHeader(w, l.toRow(new(T)))
	}

	for record, err := range l.records {
		if err != nil {
			return err
		}
		if err := writeHeaderOnce(); err != nil {
			return err
		}
		if err := show.CSV(w, l.toRow(&record)); err != nil {
			return err
		}
	}
	return writeHeaderOnce()
}

// collect reads a sequence from the API client into a slice. After an error it returns no items.
func collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// sequenceOf is the reverse of collect: it yields the items of a slice, with no error.
func sequenceOf[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
