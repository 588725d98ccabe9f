package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/config/duration"
)

// The types in this file implement pflag.Value. The user never sees the errors of their Set methods:
// settings.Expected writes the message, from the value's Type or else the flag's help.

var errInvalidValue = errors.New("invalid value")

// choice is the value of a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

// newChoice returns a choice whose default is the first word.
func newChoice(allowed ...string) *choice {
	return &choice{value: allowed[0], allowed: allowed}
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return errInvalidValue
	}
	c.value = value
	return nil
}

// commaList is the value of a flag that is kept as one comma-separated string. The flag can be repeated, and because
// the type implements pflag.SliceValue, it can be a list in the settings file.
type commaList struct{ joined *string }

func (l commaList) String() string { return *l.joined }

func (commaList) Type() string { return "string" }

func (l commaList) Set(item string) error { return l.Append(item) }

func (l commaList) Append(item string) error {
	*l.joined = strings.TrimPrefix(*l.joined+","+item, ",")
	return nil
}

func (l commaList) Replace(items []string) error {
	*l.joined = strings.Join(items, ",")
	return nil
}

func (l commaList) GetSlice() []string { return strings.Split(*l.joined, ",") }

const day = 24 * time.Hour

// durationValue is the value of a flag that takes a length of time. Unlike pflag's, it may be given in days.
type durationValue struct{ length *time.Duration }

func (v durationValue) String() string { return v.length.String() }

func (durationValue) Type() string { return "duration" }

func (v durationValue) Set(value string) (err error) {
	*v.length, err = duration.ParseSigned(value)
	return err
}

// retentionValue is the value of a flag that says how long to keep something. It is shown in days, and cannot be 0.
type retentionValue struct{ length *time.Duration }

func newRetentionValue(length *time.Duration, defaultLength time.Duration) retentionValue {
	*length = defaultLength
	return retentionValue{length}
}

func (v retentionValue) String() string {
	if *v.length%day == 0 {
		return fmt.Sprintf("%dd", *v.length/day)
	}
	return v.length.String()
}

func (retentionValue) Type() string { return "length" }

func (v retentionValue) Set(value string) error {
	length, err := duration.Parse(value)
	if err != nil {
		return err
	}
	if length == 0 { // It could mean either "for ever" or "not at all".
		return errInvalidValue
	}
	*v.length = length
	return nil
}

// limitValue is the value of a flag that limits a wait. It may be given in days, and 0 means no limit.
type limitValue struct{ length *time.Duration }

func (v limitValue) String() string { return v.length.String() }

func (limitValue) Type() string { return "duration" }

func (v limitValue) Set(value string) (err error) {
	*v.length, err = duration.Parse(value)
	return err
}

// timeValue is the value of a flag that takes a time. It keeps the time in RFC 3339, so that a relative one such as
// "2h" means the same moment in the request for every page of a list.
type timeValue struct{ rfc3339 *string }

func (v timeValue) String() string { return *v.rfc3339 }

func (timeValue) Type() string { return "time" }

func (v timeValue) Set(value string) error {
	parsed, err := parseTime(value)
	if err != nil {
		return err
	}
	*v.rfc3339 = parsed.UTC().Format(time.RFC3339Nano)
	return nil
}

// localTimeLayouts have no zone. They let the user paste a time from a table, which shows local times.
var localTimeLayouts = []string{time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"}

// parseTime reads a time in any form that the API takes, or in the local zone.
func parseTime(value string) (time.Time, error) {
	if parsed, err := api.ParseTime(value, time.Now()); err == nil {
		return parsed, nil
	}
	for _, layout := range localTimeLayouts {
		if parsed, err := time.ParseInLocation(layout, value, time.Local); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, errInvalidValue
}
