package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/config/duration"
)

const day = 24 * time.Hour

// days is a flag for a length of time that may be given in days.
type days struct{ length *time.Duration }

func newDays(length *time.Duration, initial int) days {
	*length = time.Duration(initial) * day
	return days{length}
}

func (d days) String() string {
	if *d.length%day == 0 {
		return fmt.Sprintf("%dd", *d.length/day)
	}
	return d.length.String()
}

func (days) Type() string { return "length" }

// Set refuses 0, which could mean for ever or not at all.
func (d days) Set(value string) (err error) {
	if *d.length, err = duration.Parse(value); err == nil && *d.length == 0 {
		return errors.ErrUnsupported
	}
	return err
}

// moment is a flag for a time, which it keeps in RFC 3339 so that every page of
// a list means the same one.
type moment struct{ stamp *string }

func (m moment) String() string { return *m.stamp }

func (moment) Type() string { return "time" }

// Set also takes a time in the local zone, as tables print it.
func (m moment) Set(value string) error {
	at, err := api.ParseTime(value, time.Now())
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if err != nil {
			at, err = time.ParseInLocation(layout, value, time.Local)
		}
	}
	*m.stamp = at.UTC().Format(time.RFC3339Nano)
	return err
}
