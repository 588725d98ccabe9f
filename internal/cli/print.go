package cli

import (
	"fmt"
	"io"
	"iter"

	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/cli/show"
)

// encoders write whole records, by the name that -o gives them.
var encoders = map[string]func(io.Writer, any) error{"json": show.JSON, "yaml": show.YAML}

// listing is the form in which a list is printed.
type listing struct {
	output    *choice
	noHeaders bool
}

func listingFlags(flags *pflag.FlagSet) *listing {
	l := &listing{output: newChoice("text", "wide", "json", "yaml", "csv")}
	flags.VarP(l.output, "output", "o", "text, wide for more columns, json for one object a line, yaml or csv")
	flags.BoolVar(&l.noHeaders, "no-headers", false, "leave out the titles of a table or of CSV")
	return l
}

func (l *listing) isTable() bool { return l.output.value == "text" || l.output.value == "wide" }

// printList writes data as it arrives, or a table, with its footer, once all has.
func printList[T any](a *app, l *listing, what string, items iter.Seq2[T, error], row func(*T) show.Row, footer ...show.Row) error {
	var rows []show.Row
	headed := l.output.value != "csv" || l.noHeaders
	head := func() error {
		if headed {
			return nil
		}
		headed = true
		return show.CSVHeader(a.stdout, row(new(T)))
	}
	for item, err := range items {
		switch encode := encoders[l.output.value]; {
		case err != nil:
		case encode != nil:
			err = encode(a.stdout, item)
		case l.isTable():
			rows = append(rows, row(&item))
		default:
			if err = head(); err == nil {
				err = show.CSV(a.stdout, row(&item))
			}
		}
		if err != nil {
			return err
		}
	}
	if !l.isTable() {
		return head()
	}
	if len(rows) == 0 {
		fmt.Fprintf(a.stderr, "No %s found.\n", what)
		return nil
	}
	return show.StyleFor(a.stdout).Table(a.stdout, append(rows, footer...), show.Layout{Wide: l.output.value == "wide", NoHeaders: l.noHeaders})
}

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

func each[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
