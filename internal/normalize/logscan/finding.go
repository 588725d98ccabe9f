package logscan

import (
	"cmp"
	"hash/fnv"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// Limits on the parts of a signature, which come from the user's settings or the log.
const (
	maxNameBytes    = 100
	maxQuoteBytes   = 160
	maxSummaryBytes = 300
	maxAdviceBytes  = 500
)

// Quoting says whether a summary may quote the error's own message. Summaries reach people
// who may not be allowed to read logs.
type Quoting bool

// The two choices.
const (
	QuoteErrors   Quoting = true
	QuoteNoErrors Quoting = false
)

// Scanner reads logs. It is safe for concurrent use, and its zero value knows only the catalog.
type Scanner struct {
	patterns     matcher
	quotesNoText bool
}

// NewScanner returns a scanner that tries the user's patterns first.
func NewScanner(users Table, quoting Quoting) Scanner {
	return Scanner{patterns: matcher{users: prepare(users, true)}, quotesNoText: quoting == QuoteNoErrors}
}

// HidesText reports whether a program's own words are to be kept out of causes.
func (s Scanner) HidesText() bool { return s.quotesNoText }

// Finding is the error that explains a log.
type Finding struct {
	Signature events.Signature
	Details
	// Index is that of the line which matched.
	Index int

	pattern *preparedPattern
}

// Details is what a finding tells of the gang, beyond its signature. Its JSON is a stored format.
type Details struct {
	Kind Kind `json:"kind,omitempty"`
	// Worker is the rank in the whole job of the process that had the error, if the log says.
	// SeveralWorkers says that the container ran others too.
	Worker         string `json:"worker,omitempty"`
	SeveralWorkers bool   `json:"severalWorkers,omitempty"`
	// Peer is the address or the host name of the peer that a victim has lost, if it says.
	Peer string `json:"peer,omitempty"`
	// OnlyWarned says that the line was a warning, and so may not have ended the process.
	OnlyWarned bool `json:"onlyWarned,omitempty"`
	// Unrecognized says that it is some line at the level of an error, which no pattern knows.
	Unrecognized bool `json:"unrecognized,omitempty"`
	// Fingerprint is the same for the same error in different pods.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Scan returns the error that explains the raw lines of a log, or nil if there is none.
// Nothing in the result holds a secret that [Mask] knows.
func (s Scanner) Scan(raw []string) *Finding {
	log := parse(cleanLines(raw), &s.patterns)
	r := log.choose()
	if r == nil {
		return nil
	}

	quote := text.Line(Mask(r.quote()), maxQuoteBytes)
	return &Finding{
		Signature: events.Signature{
			Name:    text.Line(r.pattern.Name, maxNameBytes),
			Line:    publishedLine(r.matchedLine.whole),
			Summary: text.Line(s.summary(r, quote), maxSummaryBytes),
			Fault:   cmp.Or(r.pattern.Fault, events.FaultUnknown),
			Advice:  text.Line(r.pattern.Advice, maxAdviceBytes),
			Victim:  r.is(KindVictim),
		},
		Details: Details{
			Kind:           r.pattern.kind(),
			Worker:         log.workerOf(r),
			SeveralWorkers: len(log.workers) > 1 || log.launcher.hasSeveralWorkers,
			Peer:           r.peer(),
			OnlyWarned:     r.isWarning(),
			Unrecognized:   r.isFallback() && !r.fatal,
			Fingerprint:    fingerprint(r.pattern.Name, quote),
		},
		Index:   r.matchedLine.index,
		pattern: r.pattern,
	}
}

// quote is the error's own message. Of a chain that no pattern knows it is the last
// exception's, which tends to be worded for people, and then the first one's.
func (r *report) quote() string {
	// NCCL's error has a fixed text, and gives the real reason under this heading.
	heading := slices.IndexFunc(r.lines, func(l line) bool { return strings.TrimSpace(l.text) == "Last error:" })
	if heading >= 0 && r.lineAfter(r.lines[heading]) != "" {
		return withoutSourceLocation(r.lineAfter(r.lines[heading]))
	}
	if !r.isFallback() || len(r.exceptions) == 0 {
		return withoutSourceLocation(r.matchedLine.text)
	}

	first := withoutSourceLocation(r.exceptions[0].line.text)
	last := withoutSourceLocation(r.exceptions[len(r.exceptions)-1].line.text)
	if strings.HasSuffix(last, ":") {
		last += " " + r.lineAfter(r.exceptions[len(r.exceptions)-1].line)
	}
	onlyPassesItOn := strings.Contains(first, " in DataLoader worker process")
	if strings.Contains(last, first) || onlyPassesItOn {
		return last
	}
	return text.Cut(Mask(last), maxQuoteBytes/2) + ", after " + first
}

// lineAfter returns the text of the report's next line that has any, or "".
func (r *report) lineAfter(previous line) string {
	for _, l := range r.lines {
		if text := strings.TrimSpace(l.text); l.index > previous.index && text != "" {
			return text
		}
	}
	return ""
}

var (
	modulePath = regexp.MustCompile(`^(?:[a-z_]\w*\.)+([A-Z]\w*(?::|$))`)
	// sourceLocation is where in a library's C++ an error was raised, or NCCL's name for a thread.
	sourceLocation = regexp.MustCompile(`\[(?:enforce fail at )?\S+\.(?:cc|cpp|h):\d+\] (?:\. )?|` +
		`in: \S+\.[ch]pp:\d+, |^.*NCCL WARN |^\S+\.py:\d+: |^what\(\): +|^\S+\.(?:cc|h):\d+: `)

	// directories are those of a long path. Its last name is enough for a summary.
	directories = regexp.MustCompile(`/[\w./+-]{30,}/`)
)

// withoutSourceLocation shortens a message by what tells a reader nothing.
func withoutSourceLocation(message string) string {
	message = modulePath.ReplaceAllString(strings.TrimSpace(message), "$1")
	message = sourceLocation.ReplaceAllString(message, "")
	return directories.ReplaceAllString(message, "…/")
}

var (
	// errorVariable matches ${error} with the colon that introduces it.
	errorVariable = regexp.MustCompile(`(?:: )?\$\{error\}`)
	gpuNumber     = regexp.MustCompile(`\b(?:GPU|[Dd]evice|cuda)[ :]?(\d{1,2})\b`)
)

// summary fills in the variables of a pattern's summary.
func (s Scanner) summary(r *report, quote string) string {
	template := cmp.Or(r.pattern.Summary, r.pattern.Name)

	gpu := "A GPU"
	if match := gpuNumber.FindStringSubmatch(r.matchedLine.text); match != nil {
		gpu = "GPU " + match[1]
	}
	template = strings.ReplaceAll(template, "${gpu}", gpu)

	class := ""
	if len(r.exceptions) > 0 {
		class = withoutSourceLocation(r.exceptions[len(r.exceptions)-1].class)
	}
	if s.quotesNoText {
		template = errorVariable.ReplaceAllString(template, "")
		quote = class
	}
	// The quote's own dollar signs must not be taken for variables.
	quote = strings.ReplaceAll(quote, "$", "$$")
	template = strings.NewReplacer("${error}", quote, "${exception}", quote).Replace(template)

	// The groups are taken from the masked line, so that they cannot carry a secret.
	masked := Mask(r.matchedLine.whole)
	expression := cmp.Or(r.pattern.Match.Regexp, noGroups)
	return string(expression.ExpandString(nil, template, masked, expression.FindStringSubmatchIndex(masked)))
}

// noGroups stands in for the expression of a pattern that has none.
var noGroups = regexp.MustCompile(``)

// rankInMessage is how NCCL's watchdog names its worker.
var rankInMessage = regexp.MustCompile(`\bRank (\d+)\]`)

func (log *parsedLog) workerOf(r *report) string {
	if r.matchedLine.worker != "" {
		return r.matchedLine.worker
	}
	if match := rankInMessage.FindStringSubmatch(r.matchedLine.whole); match != nil {
		return match[1]
	}
	return log.launcher.worker
}

// peerAddress finds the other end in the wordings of Gloo, NCCL, the TCPStore and Open MPI.
var peerAddress = regexp.MustCompile(`(?:peer|[Ee]rror|remote=|writev) ?\[([\w.:-]+)\]:\d+|` +
	`(?:from|to|peer) ([\w.:-]+)<\d+>|` +
	`Remote daemon.* on node ([\w.-]+)`)

func (r *report) peer() string {
	if !r.is(KindVictim, KindLink) {
		return ""
	}
	for _, l := range r.lines {
		if match := peerAddress.FindStringSubmatch(l.whole); match != nil {
			return text.Cut(match[1]+match[2]+match[3], maxNameBytes)
		}
	}
	return ""
}

// varyingPart is what differs between two pods' messages for the same error.
var varyingPart = regexp.MustCompile(`0x[0-9a-f]+|[\d.]+(?: [KMG]iB)?`)

func fingerprint(name, quote string) string {
	const comparedBytes = 80 // The cut of a long quote falls in a different place in each.

	stable := varyingPart.ReplaceAllString(quote, "")
	hash := fnv.New32a()
	hash.Write([]byte(name + stable[:min(len(stable), comparedBytes)]))
	return strconv.FormatUint(uint64(hash.Sum32()), 36)
}
