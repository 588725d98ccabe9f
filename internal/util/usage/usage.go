// Package usage marks errors that a person fixes by changing a setting. The
// command exits with status 2 on them.
package usage

import (
	"errors"
	"fmt"
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Errorf returns a usage error. Its text should name the setting and the fix.
func Errorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// Is reports whether err is or wraps a usage error.
func Is(err error) bool {
	return errors.As(err, new(usageError))
}
