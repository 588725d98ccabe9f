package logscan

import (
	"regexp"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	// maxMessageLines is how many lines after an exception can be a part of its message.
	maxMessageLines = 8
	// maxReportLines bounds a report, however long its chain of exceptions is.
	maxReportLines = 60
)

// report is one thing that a log says may be wrong: a chain of exceptions, or a single line.
type report struct {
	// lines hold what it says, without the frames of its tracebacks. There is at least one.
	lines      []line
	exceptions []exception
	// lastFrame is where the first exception was raised, if a traceback says.
	lastFrame string
	// fatal says that the process ended with it, as far as the report itself shows.
	fatal bool
	// recovered says that the program announced that it would go on.
	recovered bool
	// signal is set if it tells of a process that a signal ended, as in "SIGKILL".
	signal string

	// progressAfter counts the lines of training progress that its process printed later.
	progressAfter int
	// ordinaryBefore counts the log's earlier lines that are neither errors nor noise.
	ordinaryBefore int

	match
}

// exception is one link of a chain.
type exception struct {
	// class is its name as printed, such as "urllib.error.URLError".
	class  string
	isJava bool
	line   line
}

func (r *report) first() *line { return &r.lines[0] }

func (r *report) isWarning() bool {
	// NCCL logs its errors as warnings. It has no higher level.
	isNCCLError := strings.Contains(r.first().whole, "NCCL WARN") && !r.isFallback()
	return r.recovered || (!r.fatal && r.first().level == levelWarning && !isNCCLError)
}

func (r *report) add(l line) {
	if len(r.lines) < maxReportLines {
		r.lines = append(r.lines, l)
	}
}

// parsedLog is a whole log, as reports.
type parsedLog struct {
	// reports holds every exception, and the single lines that match a pattern.
	reports []*report
	// ordinary counts the lines that are neither errors nor noise.
	ordinary int
	launcher launcherVerdict
	// workers is the set of workers that printed something.
	workers map[string]bool
}

// processState is where one process's output has got to. The processes that share a log
// print in turns, so their tracebacks can be interleaved.
type processState struct {
	inTraceback bool
	// frame is the last frame seen, and frameIndent is its indentation.
	frame       string
	frameIndent int
	// handleNext is for an exception that the process outlives, such as a destructor's or a
	// background thread's.
	handleNext bool
	// chainNext says that the next exception continues the last report.
	chainNext bool
	// afterWarning says that the last line was a Python warning, which quotes its source line.
	afterWarning bool

	last *report
	// messageLinesLeft is how many more lines may continue the last exception's message.
	messageLinesLeft int
}

// parser turns lines into reports.
type parser struct {
	parsedLog
	patterns  *matcher
	byProcess map[string]*processState
}

func parse(lines []string, patterns *matcher) *parsedLog {
	p := &parser{patterns: patterns, byProcess: map[string]*processState{}}
	p.workers = map[string]bool{}
	for i, whole := range lines {
		p.take(parseLine(i, whole))
	}

	for _, r := range p.reports {
		if len(r.exceptions) > 0 {
			r.match = patterns.find(r)
		}
		if len(r.exceptions) > 1 && r.isFallback() {
			r.matchedLine = r.exceptions[len(r.exceptions)-1].line // It is the one that is quoted first.
		}
	}
	return &p.parsedLog
}

func (p *parser) take(l line) {
	if l.worker != "" {
		p.workers[l.worker] = true
	}
	if p.launcher.take(&l) {
		return
	}

	state := p.byProcess[l.process]
	if state == nil {
		state = &processState{}
		p.byProcess[l.process] = state
	}
	if state.takeTracebackLine(l) || p.takeException(state, l) || state.takeMessageLine(l) {
		return
	}
	p.takeSingleLine(state, l)
}

var (
	pythonFrame = regexp.MustCompile(`^File "[^"]*", line \d+`)
	// chainLink stands between two exceptions of a chain.
	chainLink = regexp.MustCompile(`^(?:The above exception was the direct cause|` +
		`During handling of the above exception|Original Traceback)`)
	outlivedException = regexp.MustCompile(`^(?:Exception ignored|Error in atexit|--- Logging error ---|` +
		`Exception in thread [^"].*:$)`)
)

// takeTracebackLine reports whether a line belongs to a traceback without being its exception.
// Such a line is no evidence: source code can mention any error.
func (s *processState) takeTracebackLine(l line) bool {
	text := strings.TrimSpace(l.text)
	isSource := indentOf(l.text) > s.frameIndent && (s.frame != "" || s.afterWarning)
	s.afterWarning = false

	switch {
	case chainLink.MatchString(text):
		s.chainNext = true
	case outlivedException.MatchString(text):
		s.handleNext = true
	case strings.HasSuffix(text, "Traceback (most recent call last):"):
		s.inTraceback = true
		s.frame = ""
	case pythonFrame.MatchString(text):
		s.frame = text
		s.frameIndent = indentOf(l.text)
		return true // A message can hold frames of its own, as TensorFlow's do, and go on after them.
	case isSource, stackFrame.MatchString(text):
		return true
	default:
		return false
	}
	s.messageLinesLeft = 0
	return true
}

var (
	// namedException is an exception that can be told by its name, even with no traceback.
	namedException = regexp.MustCompile(`^(Exception in thread "[^"]*" |Caused by: )?` +
		`((?:[\w$]+\.)*(?:[A-Z][\w$]*(?:Error|Exception|Interrupt|Exit|Failed|Timeout)|Exception|StopIteration))` +
		`(?:\([\w.]+\))?(?::|$)`)
	// anyException is how every exception looks. It counts only at the end of a traceback.
	anyException = regexp.MustCompile(`^()((?:\w+\.)+\w+|[A-Z]\w*[a-z]\w*)(?::|$)`)
	javaClass    = regexp.MustCompile(`^(?:java|javax|scala|org|com|io)\.`)
)

// takeException reports whether a line is an exception, and adds it to a report.
func (p *parser) takeException(s *processState, l line) bool {
	l.text = strings.TrimLeft(l.text, " |") // An exception group draws a margin.
	match := namedException.FindStringSubmatch(l.text)
	if match == nil && s.inTraceback && s.frame != "" {
		match = anyException.FindStringSubmatch(l.text)
	}
	if match == nil {
		return false
	}
	javaLead, class := match[1], match[2]
	l.text = l.text[len(javaLead):]

	continuesChain := s.chainNext || javaLead == "Caused by: "
	if !continuesChain || s.last == nil {
		s.last = &report{
			fatal:          !s.handleNext && l.level != levelWarning,
			recovered:      s.handleNext || l.level == levelWarning,
			lastFrame:      s.frame,
			ordinaryBefore: p.ordinary,
		}
		p.reports = append(p.reports, s.last)
	}

	r := s.last
	r.add(l)
	r.exceptions = append(r.exceptions, exception{
		class:  class,
		isJava: javaLead != "" || javaClass.MatchString(class),
		line:   l,
	})
	if r.signal == "" {
		r.signal = signalIn(l.text)
	}
	*s = processState{last: r, messageLinesLeft: maxMessageLines}
	return true
}

// takeMessageLine reports whether a line continues the message of the exception before it.
// A message can have several lines, and NCCL gives the real reason in the last.
func (s *processState) takeMessageLine(l line) bool {
	if s.messageLinesLeft == 0 {
		return false
	}
	lower := strings.ToLower(l.text)
	// A logger that prints a whole traceback puts its header before every line.
	hasOwnHeader := l.hasHeader && (!s.last.first().hasHeader || l.level != s.last.first().level)
	isNewSubject := hasOwnHeader || l.hasProgressBar || signalIn(l.text) != "" || isKernelLog(l.text)
	if isNewSubject || progress.MatchString(lower) || text.HasAny(lower, retryWords...) {
		s.messageLinesLeft = 0
		return false
	}

	s.messageLinesLeft--
	s.frame = ""
	s.last.add(l)
	return true
}

// isKernelLog recognizes the lines that a wrapper script has copied from dmesg.
func isKernelLog(text string) bool {
	return strings.Contains(text, "NVRM:") || strings.Contains(text, "amdgpu")
}

// fatalLine is how a C++, Rust or Python runtime announces that it is aborting.
var fatalLine = regexp.MustCompile(`^(?:what\(\): |thread '[^']*' panicked at )|Unhandled exception: `)

// takeSingleLine makes a report of a line if it matches a pattern.
func (p *parser) takeSingleLine(s *processState, l line) {
	l.text = strings.TrimSpace(l.text)
	lower := strings.ToLower(l.text)
	s.frameIndent = 0
	s.afterWarning = pythonWarning.MatchString(l.text)
	if !s.inTraceback {
		s.frame = ""
	}

	announcesRetry := text.HasAny(lower, retryWords...)
	if announcesRetry {
		p.markRecovered(s.last)
	}
	if l.hasProgressBar {
		p.countProgress(l.process)
	}
	if shutdownNoise.MatchString(l.text) {
		return
	}

	r := &report{
		lines:          []line{l},
		fatal:          l.level == levelFatal || fatalLine.MatchString(l.text),
		recovered:      announcesRetry || text.HasAny(lower, dismissiveWords...),
		signal:         signalIn(l.text),
		ordinaryBefore: p.ordinary,
	}
	r.match = p.patterns.find(r)
	switch {
	case r.pattern != nil:
		p.reports = append(p.reports, r)
	case l.level > levelInfo, strings.HasPrefix(l.text, "+"):
		// Neither a complaint nor a command that a shell has traced shows that the program went on.
	case progress.MatchString(lower):
		p.countProgress(l.process)
		p.ordinary++
	default:
		p.ordinary++
	}
}

// markRecovered takes a line such as "Retrying in 5 s" to be about the exception just before it.
func (p *parser) markRecovered(r *report) {
	isJustBefore := r != nil && r.ordinaryBefore == p.ordinary
	if isJustBefore && !r.first().hasRankPrefix {
		r.fatal = false
		r.recovered = true
	}
}

// countProgress notes that a process has trained on after its reports. A line that names no
// process stands for all: the workers of a gang cannot go on while one of them is dead.
func (p *parser) countProgress(process string) {
	for i := len(p.reports) - 1; i >= 0 && p.reports[i].progressAfter < provenProgress; i-- {
		r := p.reports[i]
		if process == "" || process == r.first().process {
			r.progressAfter++
		}
	}
}
