// Package notify reads the annotation taskwire.io/notify, by which a task asks for messages.
package notify

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxQuotedBytes is the most of a mistake that a complaint quotes.
const maxQuotedBytes = 60

// Request is what a task's annotation asks for.
type Request struct {
	Started, Finished bool
	// Complaint is a sentence about the words that were not understood, or empty if there are none.
	Complaint string
}

// Parse reads the annotation among a task's annotations. It takes words in any case, with commas or spaces between
// them, and also a list as JSON writes one. A word such as "off" asks for nothing, and so lets a task undo its
// namespace's value.
func Parse(annotations map[string]string) Request {
	var request Request
	var unknown []string
	for word := range strings.FieldsFuncSeq(annotations[events.NotifyAnnotation], isSeparator) {
		switch strings.ToLower(word) {
		case "started":
			request.Started = true
		case "finished":
			request.Finished = true
		case "off", "false", "no", "none", "disabled":
		default:
			unknown = append(unknown, word)
		}
	}

	if len(unknown) > 0 {
		const complaint = `In the annotation %s, %q is ignored. Write "started", "finished" or "started,finished".`
		quoted := text.Line(strings.Join(unknown, " "), maxQuotedBytes)
		request.Complaint = fmt.Sprintf(complaint, events.NotifyAnnotation, quoted)
	}
	return request
}

func isSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;[]"'`, r) }
