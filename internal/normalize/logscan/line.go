package logscan

import (
	"regexp"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	// maxUnmaskedLineBytes bounds a line before it is masked. It is generous, because a
	// secret that is cut in two may no longer be recognized.
	maxUnmaskedLineBytes = 8 * maxLineBytes
	// maxIndent is how many leading spaces a line keeps.
	maxIndent = 40
	// maxPrefixes is how many prefixes are taken off a line. Each program that passes a
	// line on can add one.
	maxPrefixes = 6
)

// cleanLines removes terminal escapes and invalid text, and bounds each line. It does not mask.
func cleanLines(raw []string) []string {
	cleaned := make([]string, len(raw))
	for i, line := range raw {
		line = strings.TrimRight(line, "\r\n")

		// A progress bar redraws itself after each carriage return. Keep its last frame.
		line = line[strings.LastIndexByte(line, '\r')+1:]

		// text.Clean trims spaces, but a traceback needs its indentation.
		cleaned[i] = line[:min(indentOf(line), maxIndent)] + text.Clean(line, maxUnmaskedLineBytes)
	}
	return cleaned
}

func indentOf(s string) int { return len(s) - len(strings.TrimLeft(s, " ")) }

// level is how serious a line says that it is.
type level int

const (
	levelNone level = iota
	levelInfo
	levelWarning
	levelError
	levelFatal
)

// line is one line of a log, taken apart.
type line struct {
	index int
	// whole is the cleaned line, and text is what is left of it after its prefixes.
	whole, text string
	level       level
	// process tells apart the processes that share the log. It is empty if the line does not say.
	process string
	// worker is the process's rank in the whole job, if the line gives that.
	worker string
	// hasRankPrefix says that it began with "[rank3]:". PyTorch puts that before the lines
	// of an exception only if nothing has caught it.
	hasRankPrefix bool
	// hasHeader says that a logging library wrote it, so it does not continue the line before.
	hasHeader bool
	// hasProgressBar says that the text was printed behind a progress bar.
	hasProgressBar bool
}

var (
	// These name a worker: "[rank3]: " from PyTorch, and "[1,3]<stderr>:" from mpirun.
	rankPrefix = regexp.MustCompile(`^\[rank(\d+)\]: ?`)
	mpiPrefix  = regexp.MustCompile(`^\[\d+,(?:[\w.-]+:)?(\d+)\]<std(?:out|err)>:`)
	// These name only a process: "[default3]:" from torchrun, and "(Worker pid=612) " from Ray and vLLM.
	processPrefix = regexp.MustCompile(`^(?:\[([a-z]+\d+)\]:|\([^()]*pid=(\d+)[^()]*\) )`)
	// hostPrefix is "worker-1: " from DeepSpeed's pdsh, or "3: " from srun.
	hostPrefix = regexp.MustCompile(`^(?:[a-z0-9][\w.-]*)?\d: `)

	// glogHeader is "E0304 10:15:03.402 7 api.py:869] ", or PyTorch's "[E Utils.cpp:61] ".
	glogHeader = regexp.MustCompile(`^\[?([IWEF])(?:\d{3,4} [\d:.]+)? +(?:\d+ )?\S+:\d+\] ?`)
	// commonHeader is any run of dates, times, levels and bracketed names.
	commonHeader = regexp.MustCompile(`^(?:(?:` +
		`\[[^\]]{1,80}\]:?|\{[\w.]+:\d+\}|` +
		`\d{2,4}[-/]\d\d(?:[-/]\d\d)?(?:T\S+)?|\d\d:\d\d:\d\d[.,\d]*Z?:?|` +
		`(?:FATAL|CRITICAL|ERROR|WARNING|WARN|INFO|DEBUG)\b(?::[\w.]+:|:)?` +
		`) ?(?: *[|-] )?)+`)
	timeOrLevel = regexp.MustCompile(`\d\d:\d\d:\d\d|FATAL|CRITICAL|ERROR|WARN|INFO|DEBUG`)
	progressBar = regexp.MustCompile(`^.{0,120}?\d+%.{0,80}?\| *[\d.]+\w*/[\d.]+\w* \[[^\]]*\]`)
)

// parseLine takes the prefixes off a cleaned line, in whatever order they come.
func parseLine(index int, whole string) line {
	l := line{index: index, whole: whole, text: whole}
	for range maxPrefixes {
		if !l.cutPrefix() {
			break
		}
	}
	if l.level == levelNone {
		l.level = levelOf(whole[:len(whole)-len(l.text)], strings.TrimSpace(l.text))
	}
	return l
}

// cutPrefix takes one prefix off the line's text, and reports whether there was one.
func (l *line) cutPrefix() bool {
	if match := l.cut(rankPrefix); match != nil {
		l.worker = match[1]
		l.process = match[1]
		l.hasRankPrefix = true
		return true
	}
	if match := l.cut(mpiPrefix); match != nil {
		l.worker = match[1]
		l.process = match[1]
		return true
	}
	if match := l.cut(processPrefix); match != nil {
		l.process = match[1] + match[2]
		return true
	}
	if match := l.cut(glogHeader); match != nil {
		l.level = glogLevels[match[1]]
		l.hasHeader = true
		return true
	}
	if match := l.cut(commonHeader); match != nil {
		// A name in brackets alone can be a part of a message, as a source file's is.
		l.hasHeader = l.hasHeader || timeOrLevel.MatchString(match[0])
		return true
	}
	if strings.Contains(l.text, "%") && l.cut(progressBar) != nil {
		l.hasProgressBar = true
		return true
	}
	return l.cut(hostPrefix) != nil
}

// cut removes what a pattern matches from the start of the text, and returns the match.
func (l *line) cut(prefix *regexp.Regexp) []string {
	match := prefix.FindStringSubmatch(l.text)
	if match != nil {
		l.text = l.text[len(match[0]):]
	}
	return match
}

var glogLevels = map[string]level{
	"I": levelInfo, "W": levelWarning, "E": levelError, "F": levelFatal, "C": levelFatal,
}

var levelsByName = map[string]level{
	"debug": levelInfo, "info": levelInfo,
	"warn": levelWarning, "warning": levelWarning,
	"error": levelError,
	"fatal": levelFatal, "critical": levelFatal, "panic": levelFatal,
}

var (
	// levelWord is a level in capitals, as in "2026-03-04 - train - ERROR - ", or a field of
	// a structured log, as in "level=error".
	levelWord = regexp.MustCompile(`\b(FATAL|CRITICAL|ERROR|WARNING|WARN|INFO|DEBUG)\b|` +
		`\[(Fatal|Error|Warning|Info)\]|(?:level|severity)"?[:=] ?"?([a-zA-Z]+)`)
	// levelLabel starts a command's complaint, as in "error: " or "train.py: error: ".
	levelLabel = regexp.MustCompile(`^(?:[\w./-]+: )?(?i:(fatal|panic|error|warning)(?: error)?): `)
	// commandError is a shell's "run.sh: line 6: …" or "sh: 1: …", a tool's "cp: cannot stat …", or
	// a program's plain "Could not open …".
	commandError = regexp.MustCompile(`^\S+: (?:line \d+: |\d+: |cannot |can't |unable to |failed to )|` +
		`^(?:Could not|Couldn't|Cannot|Can't|Failed to|Unable to|Invalid|Missing) |` +
		`^Error (?:parsing|loading|reading|opening|merging|in) `)
	// shortLevel is the level in Ray's "[2026-03-04 10:15:01,512 E 38 38]".
	shortLevel = regexp.MustCompile(`\d ([IWEC]) \d+ \d+\]`)
	// pythonWarning is what Python's warnings module prints.
	pythonWarning = regexp.MustCompile(`^\S+:\d+: \w*Warning: `)
)

// levelOf finds a level in a line's header, or near the start of its text.
func levelOf(header, text string) level {
	const searchedBytes = 100

	if pythonWarning.MatchString(text) {
		return levelWarning
	}
	if match := shortLevel.FindStringSubmatch(header); match != nil {
		return glogLevels[match[1]]
	}
	if match := levelWord.FindStringSubmatch(header + text[:min(len(text), searchedBytes)]); match != nil {
		return levelsByName[strings.ToLower(match[1]+match[2]+match[3])]
	}
	if match := levelLabel.FindStringSubmatch(text); match != nil {
		return levelsByName[strings.ToLower(match[1])]
	}
	if commandError.MatchString(text) {
		return levelError
	}
	return levelNone
}

var (
	// stackFrame is a frame of Java, C++ or Go, or a line in a box that Rich has drawn.
	stackFrame = regexp.MustCompile(`^(?:at [\w$.<>/]+\(|frame #\d+|#\d+ +0x|@ +0x|\.\.\. \d+ more|[│╭╰]|` +
		`Exception raised from |goroutine \d+ \[|/\S+\.go:\d+)`)
	// echo is a command that a shell has traced, or a setting and its value.
	echo = regexp.MustCompile(`^(?:\++ |export |declare -x |[A-Z][A-Z0-9_]+=|Namespace\(|["'][\w.-]+["']: )|` +
		`^[\w ./()-]+? *[:=] *(?:0|N/A|No|None|False|True|Disabled|Enabled),?$`)
	// shutdownNoise is what launchers and libraries print whenever a program ends.
	shutdownNoise = regexp.MustCompile(`^(?:wandb:|[-=*_~^ ]*$)|closing signal|Killing subprocess|` +
		`destroy_process_group\(\) was not called|leaked \w+ objects|forcefully exiting`)

	// progress is a training loop's line, in lower case.
	progress = regexp.MustCompile(`(?:\b|_)(?:step|epoch|iter|iteration|batch|loss)s?["']?[ :=#\[/]+\d|it/s|s/it`)
)

// retryWords, in lower case, say that the program means to go on after the error before them.
var retryWords = []string{"retrying", "will retry", "trying again", "attempting to recover", "falling back"}

// dismissiveWords say the same of an error in their own line only. Libraries also print them as a program dies.
var dismissiveWords = []string{"skipping", "ignoring"}
