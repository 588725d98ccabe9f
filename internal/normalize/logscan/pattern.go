package logscan

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
)

// Table holds the user's patterns, which are tried before the catalog's.
type Table []Pattern

// Pattern says how to recognize one known failure in a log, and what to say about it.
// docs/logs.md explains the keys to users.
type Pattern struct {
	Name string `yaml:"name"`

	// A line must contain one of the phrases in Contains, in any case, and match Match.
	// Either may be left out. It must not match Except.
	Contains []string         `yaml:"contains"`
	Match    yamlfile.Pattern `yaml:"match"`
	Except   yamlfile.Pattern `yaml:"except"`
	// With are phrases of which one must also be in the same report or in its last frame.
	With []string `yaml:"with"`
	// Signal matches any wording in which a launcher or a shell says that this signal ended a process.
	Signal string `yaml:"signal"`
	// Fallback restricts it to reports of one shape that no other pattern matches.
	Fallback shape `yaml:"fallback"`

	// Summary becomes the cause's summary. $1 and so on come from Match, ${error} is the
	// error's own message, and ${gpu} is "GPU 3" or "A GPU". ${exception} is like ${error},
	// but leaves the exception's class when quoting is off. Empty means Name.
	Summary string `yaml:"summary"`
	// Fault says who should act. Empty means unknown.
	Fault  events.Fault `yaml:"fault"`
	Advice string       `yaml:"advice"`
	// Victim marks an error that a process gets because another one has gone.
	Victim bool `yaml:"victim"`
	// Kind says how much the error tells. Empty means KindCause, or KindVictim for a victim.
	Kind Kind `yaml:"kind"`
	// Lasting marks damage that stays, so that it can explain an error long after.
	Lasting bool `yaml:"lasting"`

	// Source says where the wording comes from, and Example is a log that must give this pattern.
	Source  string `yaml:"source"`
	Example string `yaml:"example"`
}

// Kind says how much an error tells of why its process ended. Its values are a stored format.
type Kind string

// The kinds of error.
const (
	// KindCause says what went wrong.
	KindCause Kind = "cause"
	// KindLink is a broken link to a peer. That is the network's fault, unless the peer died first.
	KindLink Kind = "link"
	// KindFinished says that the workers ended well, while their peers had not.
	KindFinished Kind = "finished"
	// KindVictim says that a peer has gone.
	KindVictim Kind = "victim"
	// KindTimeout says that the process gave up waiting for its peers.
	KindTimeout Kind = "timeout"
	// KindSignal says only by which signal a process ended.
	KindSignal Kind = "signal"
	// KindVague is an error of the process's own, which another line may explain.
	KindVague Kind = "vague"
	// KindWrapper says only that something else has failed, as a launcher's error does.
	KindWrapper Kind = "wrapper"
)

// kinds is in the order in which they are preferred when several patterns match one report.
var kinds = []Kind{KindCause, KindLink, KindFinished, KindVictim, KindTimeout, KindSignal, KindVague, KindWrapper}

// shape is what a report is, apart from its words.
type shape string

const (
	shapePython shape = "python"
	shapeJava   shape = "java"
	// shapeErrorLine is a line at the level of an error or above.
	shapeErrorLine shape = "line"
)

// Check implements yamlfile.Row.
func (p Pattern) Check() error {
	saysWhatToFind := p.Match.Regexp != nil || len(p.Contains) > 0 || p.Signal != "" || p.Fallback != ""
	switch {
	case p.Name == "" || !saysWhatToFind:
		return errors.New("a signature needs a name and a match, like {name: bad_shard, match: 'corrupt shard'}")
	case p.Fault != "" && !slices.Contains(vocabulary.Faults, p.Fault):
		return fmt.Errorf("fault must be user, infrastructure or unknown, not %.40q", p.Fault)
	case slices.Contains(p.Contains, "") || slices.Contains(p.With, ""):
		return errors.New("an empty phrase would match every line: remove it")
	case p.Kind != "" && !slices.Contains(kinds, p.Kind):
		return fmt.Errorf("kind must be one of %v, not %.40q", kinds, p.Kind)
	case p.Victim && p.kind() != KindVictim:
		return errors.New("a victim has no other kind: remove either victim or kind")
	case p.Signal != "" && !isKnownSignal(p.Signal):
		return fmt.Errorf("signal must be a name such as SIGKILL or SIGSEGV, not %.40q", p.Signal)
	case !slices.Contains([]shape{"", shapePython, shapeJava, shapeErrorLine}, p.Fallback):
		return fmt.Errorf("fallback must be python, java or line, not %.40q", p.Fallback)
	}
	return nil
}

func (p Pattern) kind() Kind {
	if p.Victim {
		return cmp.Or(p.Kind, KindVictim)
	}
	return cmp.Or(p.Kind, KindCause)
}

// CheckExamples returns an error if the example of one of the user's patterns does not give that pattern,
// or would leave a part of its summary empty.
func (t Table) CheckExamples() error {
	scanner := NewScanner(t, QuoteErrors)
	for _, pattern := range t {
		if pattern.Example == "" {
			continue
		}
		finding := scanner.Scan(strings.Split(pattern.Example, "\n"))
		if finding == nil || finding.pattern.Name != pattern.Name {
			return fmt.Errorf("the signature %.100q does not match its own example", pattern.Name)
		}
		if variable := pattern.unknownVariable(); variable != "" {
			return fmt.Errorf("the summary of the signature %.100q has %.40s: "+
				"use a group of its match, ${error}, ${exception} or ${gpu}", pattern.Name, variable)
		}
	}
	return nil
}

var summaryVariable = regexp.MustCompile(`\$\$|\$\{?(\w+)\}?`)

// unknownVariable returns a variable in the summary that would always be empty, or "".
func (p Pattern) unknownVariable() string {
	known := []string{"", "error", "exception", "gpu"}
	for i, name := range cmp.Or(p.Match.Regexp, noGroups).SubexpNames() {
		known = append(known, strconv.Itoa(i), name)
	}
	for _, match := range summaryVariable.FindAllStringSubmatch(p.Summary, -1) {
		if !slices.Contains(known, match[1]) {
			return match[0]
		}
	}
	return ""
}

//go:embed catalog/*.yaml
var catalogFiles embed.FS

// catalog returns the built-in patterns, in the order of their files' names. It is read on
// first use, since most commands never need it.
var catalog = sync.OnceValue(func() []*preparedPattern {
	var patterns []*preparedPattern
	paths, _ := fs.Glob(catalogFiles, "catalog/*.yaml") // Only a malformed glob is an error.
	for _, path := range paths {
		content, _ := catalogFiles.ReadFile(path) // An embedded file can always be read.
		patterns = append(patterns, prepare(yamlfile.Must[Pattern](string(content)), false)...)
	}
	return patterns
})

// preparedPattern is a pattern with its phrases in lower case.
type preparedPattern struct {
	Pattern
	isUsers        bool
	contains, with []string
}

func prepare(table []Pattern, isUsers bool) []*preparedPattern {
	prepared := make([]*preparedPattern, len(table))
	for i, pattern := range table {
		prepared[i] = &preparedPattern{
			Pattern:  pattern,
			isUsers:  isUsers,
			contains: inLowerCase(pattern.Contains),
			with:     inLowerCase(pattern.With),
		}
	}
	return prepared
}

func inLowerCase(phrases []string) []string {
	lower := make([]string, len(phrases))
	for i, phrase := range phrases {
		lower[i] = strings.ToLower(phrase)
	}
	return lower
}
