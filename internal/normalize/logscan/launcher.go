package logscan

// A launcher starts a pod's workers, and exits when one of them does. This file reads what
// torchrun, DeepSpeed, Accelerate, mpirun and a shell then say: which worker it was, and
// whether a signal ended it.

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

// launcherVerdict is what a launcher said of its workers.
type launcherVerdict struct {
	// worker is the rank in the whole job of the one that failed first, if that is known.
	worker string
	// hasSeveralWorkers says that the pod ran more than one.
	hasSeveralWorkers bool

	// section is the part of torchrun's summary that is being read, and entryWorker is the
	// worker that the present entry is about.
	section     summarySection
	entryWorker string
}

// summarySection is a part of the table that torchrun prints last.
type summarySection int

const (
	outsideSummary summarySection = iota
	// otherFailures lists the workers that failed after the first, or that torchrun killed.
	otherFailures
	rootCause
)

var (
	summaryRank  = regexp.MustCompile(`^rank +: (\d+) \(local_rank: (\d+)\)`)
	summaryField = regexp.MustCompile(`^(?:time|host|error_file|exitcode|traceback) *: `)
	mpiFirstRank = regexp.MustCompile(`noticed that process rank (\d+) `)
)

// take reads a line, and reports whether nothing more is to be made of it. A line in an
// entry of torchrun's summary is given that entry's worker.
func (v *launcherVerdict) take(l *line) bool {
	text := strings.TrimSpace(l.text)
	switch {
	case text == "Failures:":
		v.enter(otherFailures)
		return true
	case strings.HasPrefix(text, "Root Cause (first observed failure)"):
		v.enter(rootCause)
		return true
	case strings.HasPrefix(text, "====="):
		v.enter(outsideSummary)
		return false
	case strings.Contains(text, "noticed that process rank"):
		if match := mpiFirstRank.FindStringSubmatch(text); match != nil {
			v.worker = match[1]
		}
		return false
	case v.section == outsideSummary:
		return false
	}

	if match := summaryRank.FindStringSubmatch(text); match != nil {
		v.takeRank(match[1], match[2])
		return true
	}
	l.worker = v.entryWorker
	l.process = "summary of " + v.entryWorker

	saysHowRootEnded := v.section == rootCause && strings.HasPrefix(text, "exitcode")
	startsTraceback := strings.HasSuffix(text, "(most recent call last):")
	return summaryField.MatchString(text) && !saysHowRootEnded && !startsTraceback
}

func (v *launcherVerdict) enter(section summarySection) {
	v.section = section
	v.entryWorker = ""
}

func (v *launcherVerdict) takeRank(rank, localRank string) {
	v.entryWorker = rank
	if v.section == rootCause {
		v.worker = rank
	}
	if v.section == otherFailures || localRank != "0" {
		v.hasSeveralWorkers = true
	}
}

// signalsByNumber holds the signals that end workers, as Linux numbers them.
var signalsByNumber = map[int]string{
	1: "SIGHUP", 2: "SIGINT", 4: "SIGILL", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 9: "SIGKILL",
	11: "SIGSEGV", 15: "SIGTERM",
}

// signalsByDescription holds the same by what the C library calls them.
var signalsByDescription = map[string]string{
	"Illegal instruction": "SIGILL", "Aborted": "SIGABRT", "Bus error": "SIGBUS", "Killed": "SIGKILL",
	"Floating point exception": "SIGFPE", "Segmentation fault": "SIGSEGV", "Terminated": "SIGTERM",
}

const signalDescription = `(Illegal instruction|Aborted|Bus error|Killed|Floating point exception|` +
	`Segmentation fault|Terminated)`

var (
	// signalByNumber includes Python's way of giving a signal as a negative exit code.
	signalByNumber = regexp.MustCompile(`(?:(?:exitcode *:|return code =|exit code|exit status) -|` +
		`exited on signal |got signal: |[Cc]aught signal |KILLED BY SIGNAL: )(\d+)(?:$|[ ).:,])`)
	// signalByShellCode is a shell's way, which adds 128 to the signal's number.
	signalByShellCode = regexp.MustCompile(`(?:exitcode *:|return code =|exit code|exit status) (13[2-9]|143)\b`)
	signalByName      = regexp.MustCompile(`(?:<Signals\.|terminated with signal |\*\*\* )(SIG[A-Z]+)`)
	// signalByDescription is a shell's "line 9: 123 Killed python", and the like.
	signalByDescription = regexp.MustCompile(`(?:^|line \d+: +\d+ |by signal: |Fatal Python error: |Signal: )` +
		signalDescription + `(?:$|\.|  | \(| [\w./]*python)`)
)

// signalHints is a quick test for lines that the expressions above can match.
var signalHints = []string{
	"exit", "return code", "ignal", "SIG",
	"Killed", "Aborted", "fault", "Bus error", "Terminated", "Illegal", "Floating",
}

// signalIn returns the name of the signal by which a line says that a process ended, or "".
func signalIn(message string) string {
	if !text.HasAny(message, signalHints...) {
		return ""
	}
	if match := signalByName.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	if match := signalByNumber.FindStringSubmatch(message); match != nil {
		number, _ := strconv.Atoi(match[1]) // A number that is too large is no signal's.
		return signalsByNumber[number]
	}
	if match := signalByShellCode.FindStringSubmatch(message); match != nil {
		code, _ := strconv.Atoi(match[1])
		return signalsByNumber[code-128]
	}
	if match := signalByDescription.FindStringSubmatch(message); match != nil {
		return signalsByDescription[match[1]]
	}
	return ""
}

func isKnownSignal(name string) bool {
	return slices.Contains(slices.Collect(maps.Values(signalsByNumber)), name)
}
