package logscan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

// match is the pattern that a report matches, and the line that it matches in.
type match struct {
	// pattern is nil if none matches.
	pattern     *preparedPattern
	matchedLine line
}

func (m match) is(kinds ...Kind) bool {
	return m.pattern != nil && slices.Contains(kinds, m.pattern.kind())
}

// isFallback reports whether nothing is known of the error but its shape, or a word in it.
func (m match) isFallback() bool { return m.pattern != nil && m.pattern.Fallback != "" }

// matcher looks reports up among the user's patterns and the catalog's.
type matcher struct {
	users []*preparedPattern
}

// bugClasses are the exceptions that only a mistake in the program raises. Their message is
// often a name or a key, so KeyError: 'nccl_timeout' is not looked up in the catalog.
var bugClasses = []string{
	"AttributeError", "IndentationError", "IndexError", "KeyError", "ModuleNotFoundError", "NameError",
	"RecursionError", "SyntaxError", "TypeError", "UnboundLocalError", "ZeroDivisionError",
}

// checkClasses are those with which a program rejects its input. The catalog knows a few that
// libraries raise for other reasons, but a mere word such as "cuda" in one means nothing.
var checkClasses = []string{
	"AssertionError", "FileExistsError", "FileNotFoundError", "FloatingPointError", "ImportError",
	"IsADirectoryError", "NotADirectoryError", "NotImplementedError", "ValueError",
}

// find returns the best pattern for a report.
func (m *matcher) find(r *report) match {
	if found := bestMatch(m.users, r, false); found.pattern != nil {
		return found
	}
	if !r.mayBeEvidence() {
		return match{}
	}

	if !r.raisesOnly(bugClasses) {
		if found := bestMatch(catalog(), r, false); found.pattern != nil {
			return found
		}
	}
	if found := bestMatch(m.users, r, true); found.pattern != nil {
		return found
	}
	return bestMatch(catalog(), r, true)
}

// mayBeEvidence rules out a single line that only informs, or echoes a setting.
func (r *report) mayBeEvidence() bool {
	if len(r.exceptions) > 0 || r.signal != "" {
		return true
	}
	return r.first().level != levelInfo && !echo.MatchString(r.first().text)
}

// raisesOnly reports whether a report has exceptions, and all are of some classes.
func (r *report) raisesOnly(classes []string) bool {
	isOther := func(e exception) bool { return !slices.Contains(classes, e.class) }
	return len(r.exceptions) > 0 && !slices.ContainsFunc(r.exceptions, isOther)
}

// isProgramsOwn reports whether a report's exception is one that a program's own logic raises.
func (r *report) isProgramsOwn() bool {
	if len(r.exceptions) == 0 {
		return false
	}
	// The later exceptions of a chain only pass the first one on, unless the first was a
	// lookup that the program expected to fail.
	first, last := r.exceptions[0].class, r.exceptions[len(r.exceptions)-1].class
	if slices.Contains([]string{"KeyError", "AttributeError", "FileNotFoundError"}, first) {
		first = last
	}
	return slices.Contains(bugClasses, first) || slices.Contains(checkClasses, first) || configClass.MatchString(first)
}

// configClass is the name of an exception with which a library rejects its settings.
var configClass = regexp.MustCompile(`(?i)config|validation|argument|usage|parse|scanner|compilation|hydra`)

// fitsFallback reports whether a fallback is to be tried on a report.
func (r *report) fitsFallback(pattern *preparedPattern) bool {
	if len(r.exceptions) == 0 {
		return pattern.Fallback == shapeErrorLine && (r.fatal || r.first().level >= levelError)
	}
	if len(pattern.contains) > 0 && r.isProgramsOwn() {
		return false
	}
	if r.exceptions[0].isJava {
		return pattern.Fallback == shapeJava
	}
	return pattern.Fallback == shapePython
}

// bestMatch tries either the fallbacks or the other patterns. Among the fallbacks the first
// that matches wins. Among the others, the first of the best kind does.
func bestMatch(patterns []*preparedPattern, r *report, fallbacks bool) match {
	if len(patterns) == 0 {
		return match{}
	}
	lowerLines := make([]string, len(r.lines))
	for i := range r.lines {
		lowerLines[i] = strings.ToLower(r.lines[i].whole)
		if fallbacks {
			lowerLines[i] = r.wordsOf(&r.lines[i])
		}
	}

	var best match
	for _, pattern := range patterns {
		isFallback := pattern.Fallback != ""
		if isFallback != fallbacks || (isFallback && !r.fitsFallback(pattern)) {
			continue
		}
		index := pattern.matchingLine(r, lowerLines)
		if index < 0 {
			continue
		}

		found := match{pattern: pattern, matchedLine: r.lines[index]}
		if isFallback {
			return found
		}
		if best.pattern == nil || slices.Index(kinds, pattern.kind()) < slices.Index(kinds, best.pattern.kind()) {
			best = found
		}
	}
	return best
}

// pathOrURL is left out where single words are looked for: a directory can be called "gpu".
var pathOrURL = regexp.MustCompile(`\S*/\S*/\S*`)

// wordsOf returns the part of a line in which a fallback looks for its words. That is only the
// first line of an exception's message, since the rest tends to be advice or a dump of values.
func (r *report) wordsOf(l *line) string {
	isException := slices.ContainsFunc(r.exceptions, func(e exception) bool { return e.line.index == l.index })
	if len(r.exceptions) > 0 && !isException {
		return ""
	}
	return pathOrURL.ReplaceAllString(strings.ToLower(l.text), "")
}

// matchingLine returns the index of the report's first line that matches, or -1.
func (p *preparedPattern) matchingLine(r *report, lowerLines []string) int {
	if p.Signal != "" && p.Signal != r.signal {
		return -1
	}
	for i, lower := range lowerLines {
		hasPhrase := len(p.contains) == 0 || text.HasAny(lower, p.contains...)
		if hasPhrase && p.matchesExpressions(r.lines[i].whole) && p.hasContext(r, lowerLines) {
			return i
		}
	}
	return -1
}

func (p *preparedPattern) matchesExpressions(line string) bool {
	if p.Match.Regexp != nil && !p.Match.MatchString(line) {
		return false
	}
	return p.Except.Regexp == nil || !p.Except.MatchString(line)
}

func (p *preparedPattern) hasContext(r *report, lowerLines []string) bool {
	if len(p.with) == 0 || text.HasAny(strings.ToLower(r.lastFrame), p.with...) {
		return true
	}
	return slices.ContainsFunc(lowerLines, func(lower string) bool { return text.HasAny(lower, p.with...) })
}
