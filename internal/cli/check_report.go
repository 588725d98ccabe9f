package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// Each line that `check` prints starts with one of these.
const (
	resultOK      = "ok"
	resultFailed  = "FAILED"
	resultSkipped = "skipped"
	resultNote    = "note"
)

// maxCheckLineBytes is the length at which a line of text output is cut.
const maxCheckLineBytes = 2000

// checkReport prints a line for each check as it finishes, and counts the results.
type checkReport struct {
	out    io.Writer
	asJSON bool

	tried  int
	failed int
	// usageErrors counts the failures that a change of settings would fix.
	usageErrors int
}

// add prints and counts the result of one check, which passed if err is nil.
func (r *checkReport) add(what string, err error) {
	r.tried++
	if err == nil {
		r.print(resultOK, what, "")
		return
	}

	r.failed++
	if usage.Is(err) {
		r.usageErrors++
	}
	r.print(resultFailed, what, err.Error())
}

// print writes a line without counting it. detail may be empty.
func (r *checkReport) print(result, what, detail string) {
	if r.asJSON {
		_ = show.JSON(r.out, map[string]string{"result": result, "what": what, "detail": detail})
		return
	}
	line := strings.TrimSuffix(what+": "+detail, ": ")
	fmt.Fprintf(r.out, "%-8s %s\n", result, text.Line(line, maxCheckLineBytes))
}

// err returns nil if no check failed. It returns a usage error, for exit status 2, if any failure was one.
func (r *checkReport) err() error {
	if r.failed == 0 {
		return nil
	}
	err := fmt.Errorf("%d of the checks failed", r.failed)
	if r.usageErrors > 0 {
		return usage.Errorf("%w", err)
	}
	return err
}
