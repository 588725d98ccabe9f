// Package logscan deals with the last log lines of a container that has failed. It
// does two things, usually in this order:
//
//   - [CleanLines] (lines.go) makes the lines safe to publish. It removes terminal
//     escapes, masks secrets (mask.go), and bounds their size.
//   - [Table.Recognize] (signatures.go) looks in them for the signature of a known
//     failure, such as "CUDA out of memory". builtin.yaml lists the signatures.
package logscan

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
)

// Limits on the parts of a signature, which come from the user's settings or the log.
const (
	maxNameBytes    = 100
	maxSummaryBytes = 200
	maxAdviceBytes  = 500
)

//go:embed builtin.yaml
var builtinText string

var builtin = yamlfile.Must[Pattern](builtinText)

// Table holds the user's patterns. The built-in ones are tried after them, so the
// zero Table is ready to use.
type Table []Pattern

// Pattern says how to recognize one known failure in a log, and what to say about it.
type Pattern struct {
	Name string `yaml:"name"`
	// Match must match one line. Except, if given, must not match that line.
	Match  yamlfile.Pattern `yaml:"match"`
	Except yamlfile.Pattern `yaml:"except"`
	// Summary goes into the cause's summary, with $1 and so on taken from Match. Causes
	// reach people who may not be allowed to read logs, so it should quote little.
	// Empty means Name.
	Summary string `yaml:"summary"`
	// Fault says who is to blame. Empty means unknown.
	Fault  events.Fault `yaml:"fault"`
	Advice string       `yaml:"advice"`
}

// Check implements yamlfile.Row.
func (p Pattern) Check() error {
	if p.Name == "" || p.Match.Regexp == nil {
		return errors.New("a signature needs a name and a match, like {name: bad_shard, match: 'corrupt shard'}")
	}
	if p.Fault != "" && !slices.Contains(vocabulary.Faults, p.Fault) {
		return fmt.Errorf("fault must be user, infrastructure or unknown, not %.40q", p.Fault)
	}
	return nil
}

// Recognize returns the signature of the first pattern that matches any of the
// lines, or nil. If that pattern matches several lines, the last one is quoted.
func (t Table) Recognize(lines []string) *events.Signature {
	for _, pattern := range slices.Concat(t, builtin) {
		for _, line := range slices.Backward(lines) {
			if signature := pattern.recognize(line); signature != nil {
				return signature
			}
		}
	}
	return nil
}

func (p Pattern) recognize(line string) *events.Signature {
	match := p.Match.FindStringSubmatchIndex(line)
	if match == nil {
		return nil
	}
	if p.Except.Regexp != nil && p.Except.MatchString(line) {
		return nil
	}

	summary := p.Match.ExpandString(nil, cmp.Or(p.Summary, p.Name), line, match)
	return &events.Signature{
		Name:    text.Line(p.Name, maxNameBytes),
		Line:    line,
		Summary: text.Line(string(summary), maxSummaryBytes),
		Fault:   cmp.Or(p.Fault, events.FaultUnknown),
		Advice:  text.Line(p.Advice, maxAdviceBytes),
	}
}
