package logscan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	maxLine  = 1000
	maxBytes = 16 << 10
	masked   = "[masked]"
)

// secrets are replaced whole, but for their first and second groups.
var secrets = []*regexp.Regexp{
	regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	regexp.MustCompile(`()(?:[A-Za-z0-9+/=]+\n)+-----END [A-Z ]*PRIVATE KEY-----`), // Its start was cut off.
	regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]+(@)`),
	regexp.MustCompile(`(?i)(\b(?:bearer|basic) +)[\w.~+/=-]{12,}`),
	regexp.MustCompile(`(?i)(authorization["']?\s*[:=]\s*["']?(?:\w+ )?)[^\s"',]+`),
	regexp.MustCompile(`(?i)((?:password|passwd|pwd|secret|token|credentials?|(?:api|access|secret|private|account)[_-]?key|signature|\bsig)["']?[ \t]*[:=][ \t]*)(?:"[^"\n]*"|'[^'\n]*'|[^\s,;&"']+)`),
	regexp.MustCompile(`(?i)(--[\w-]*(?:password|secret|token|api-key) +)[^\s-]\S*`),
	regexp.MustCompile(`()\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{20,}|sk-[\w-]{20,}|xox[a-z]-[\w-]{10,}|AIza[\w-]{30,})`),
	regexp.MustCompile(`()\beyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*`),
	regexp.MustCompile(`(hooks\.slack\.com/services/)\S+`),
}

// Mask hides common forms of secret. It cannot know them all.
func Mask(s string) string {
	for _, secret := range secrets {
		s = secret.ReplaceAllString(s, "${1}"+masked+"${2}")
	}
	return s
}

// CleanLines returns the last of some raw lines, cleaned, masked and bounded, and
// whether anything was left out.
func CleanLines(raw []string) (lines []string, truncated bool) {
	cleaned := make([]string, len(raw))
	for i, line := range raw {
		line = strings.TrimRight(line, "\r\n")
		line = line[strings.LastIndexByte(line, '\r')+1:] // A progress bar's last frame.
		indent := min(len(line)-len(strings.TrimLeft(line, " ")), 40)
		cleaned[i] = line[:indent] + text.Clean(line, 8*maxLine) // Cut for good only once masked.
	}
	size := 0
	for _, line := range slices.Backward(strings.Split(strings.TrimRight(Mask(strings.Join(cleaned, "\n")), "\n "), "\n")) {
		truncated = truncated || len(line) > maxLine
		line = text.Cut(line, maxLine)
		if size += len(line) + 1; size > maxBytes {
			truncated = true
			break
		}
		lines = append(lines, line)
	}
	slices.Reverse(lines)
	return lines, truncated
}
