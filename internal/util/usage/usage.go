// Package usage marks the errors that a person fixes by changing a flag or a setting,
// as opposed to failures at run time. Make one with [Errorf]. The taskwire command
// checks for them with [Is], and exits with status 2.
package usage

import (
	"errors"
	"fmt"
)

// usageError marks the error inside it, and leaves its text as it is.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for a usage error. The text should name the setting and the fix.
func Errorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// Is reports whether err is or wraps a usage error.
func Is(err error) bool {
	return errors.As(err, new(usageError))
}
