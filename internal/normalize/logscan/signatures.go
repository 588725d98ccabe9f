// Package logscan makes a container's last lines safe to publish, and
// recognizes the usual killers in them.
package logscan

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

//go:embed builtin.yaml
var builtinText string

var builtin = yamlfile.Must[Pattern](builtinText)

// Table is the users' killers. The built-in ones follow them.
type Table []Pattern

// Pattern is a known way to die.
type Pattern struct {
	Name   string           `yaml:"name"`
	Match  yamlfile.Pattern `yaml:"match"`
	Except yamlfile.Pattern `yaml:"except"`
	// Summary goes into the cause's sentence, with $1 and so on from Match. Causes
	// reach people who may not read logs, so it should quote little.
	Summary string       `yaml:"summary"`
	Fault   events.Fault `yaml:"fault"`
	Advice  string       `yaml:"advice"`
}

// Check implements yamlfile.Row.
func (k Pattern) Check() error {
	if k.Name == "" || k.Match.Regexp == nil {
		return errors.New("a signature needs a name and a match, like {name: bad_shard, match: 'corrupt shard'}")
	}
	if !slices.Contains([]events.Fault{"", events.FaultUser, events.FaultInfrastructure, events.FaultUnknown}, k.Fault) {
		return fmt.Errorf("fault must be user, infrastructure or unknown, not %.40q", k.Fault)
	}
	return nil
}

// Recognize returns the first killer that the lines show, at its last line, or nil.
func (t Table) Recognize(lines []string) *events.Signature {
	for _, k := range slices.Concat(t, builtin) {
		for _, line := range slices.Backward(lines) {
			found := k.Match.FindStringSubmatchIndex(line)
			if found == nil || k.Except.Regexp != nil && k.Except.MatchString(line) {
				continue
			}
			summary := k.Match.ExpandString(nil, cmp.Or(k.Summary, k.Name), line, found)
			return &events.Signature{
				Name: text.Line(k.Name, 100), Line: line, Summary: text.Line(string(summary), 200),
				Fault: cmp.Or(k.Fault, events.FaultUnknown), Advice: text.Line(k.Advice, 500),
			}
		}
	}
	return nil
}
