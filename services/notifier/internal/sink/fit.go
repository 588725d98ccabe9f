package sink

import (
	"fmt"
	"slices"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	// keyLogLines is how many of the last log lines matter more than the later facts.
	keyLogLines = 3
	// keyFacts is how many of the first facts (usually where, whose and why) matter more than any log line.
	keyFacts = 3
	// minTitleBytes is the length at which a title is cut no further.
	minTitleBytes = 40
)

// fit renders the content, and shortens it until the result, encoded as JSON, is at most maxBytes long. It cuts the
// content and not the result, so a cut never falls inside an escape or a tag.
//
// The least useful parts go first:
//
//  1. the log lines before the last few,
//  2. the facts after the first few, which are replaced by "… and 12 more lines",
//  3. the rest of the log, and then the rest of the facts,
//  4. the end of the title,
//  5. the link and the mentions.
//
// If even that is not enough, fit returns the shortest result.
func fit[T any](c content, maxBytes int, render func(content) T) T {
	allFacts := c.facts
	factsKept := len(allFacts)
	for {
		rendered := render(c)
		if len(encodeJSON(rendered)) <= maxBytes {
			return rendered
		}

		onlyKeyFactsLeft := factsKept <= keyFacts
		switch {
		case len(c.log) > keyLogLines:
			c.log = c.log[1:]
		case len(c.log) > 0 && onlyKeyFactsLeft:
			c.log = c.log[1:]
		case factsKept > 0:
			// A digest can have thousands of facts, so an eighth of them go at a time.
			factsKept -= max(factsKept/8, 1)
			c.facts = firstFacts(allFacts, factsKept)
		case len(c.title) > minTitleBytes:
			c.title = text.Cut(c.title, len(c.title)*3/4)
		case c.link != "" || c.owners != nil:
			c.link = ""
			c.owners = nil
		default:
			return rendered
		}
	}
}

// firstFacts returns a copy of the first n facts, followed by a line that counts the rest.
func firstFacts(facts []string, n int) []string {
	return append(slices.Clip(facts[:n]), fmt.Sprintf("… and %d more lines", len(facts)-n))
}
