package logscan

import "regexp"

// maskTemplate replaces a match of one of secretPatterns. It keeps the first group
// before the mask, and the second after it. A pattern may have neither.
const maskTemplate = "${1}[masked]${2}"

// secretPatterns match the common forms of secret. They are applied in order.
var secretPatterns = []*regexp.Regexp{
	// A private key in PEM form, up to its last line or the end of the text.
	regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),

	// The rest of a private key whose first line was cut off.
	regexp.MustCompile(`(?:[A-Za-z0-9+/=]+\n)+-----END [A-Z ]*PRIVATE KEY-----`),

	// The password in a URL: postgres://app:SECRET@db.
	regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]+(@)`),

	// HTTP credentials: Bearer SECRET.
	regexp.MustCompile(`(?i)(\b(?:bearer|basic) +)[\w.~+/=-]{12,}`),

	// An Authorization header of any scheme and length: Authorization: Token SECRET.
	regexp.MustCompile(`(?i)(authorization["']?\s*[:=]\s*["']?(?:\w+ )?)[^\s"',]+`),

	// The value of a key with a telling name: DB_PASSWORD=SECRET, or "api_key": "SECRET".
	regexp.MustCompile(`(?i)(` +
		`(?:password|passwd|pwd|secret|token|credentials?|` +
		`(?:api|access|secret|private|account)[_-]?key|signature|\bsig)` +
		`["']?[ \t]*[:=][ \t]*)` +
		`(?:"[^"\n]*"|'[^'\n]*'|[^\s,;&"']+)`),

	// The value of a flag with a telling name: --hf-token SECRET.
	regexp.MustCompile(`(?i)(--[\w-]*(?:password|secret|token|api-key) +)[^\s-]\S*`),

	// Tokens that can be told by their prefix.
	regexp.MustCompile(`\b(?:` +
		`(?:AKIA|ASIA)[A-Z0-9]{16}|` + // AWS
		`gh[pousr]_\w{20,}|github_pat_\w{20,}|` + // GitHub
		`glpat-[\w-]{20,}|` + // GitLab
		`hf_[A-Za-z0-9]{20,}|` + // Hugging Face
		`sk-[\w-]{20,}|` + // OpenAI and others
		`xox[a-z]-[\w-]{10,}|` + // Slack
		`AIza[\w-]{30,})`), // Google

	// A JSON Web Token, such as a service account's.
	regexp.MustCompile(`\beyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*`),

	// The path of a Slack webhook.
	regexp.MustCompile(`(hooks\.slack\.com/services/)\S+`),
}

// Mask replaces common forms of secret with "[masked]". It cannot know them all.
func Mask(s string) string {
	for _, pattern := range secretPatterns {
		s = pattern.ReplaceAllString(s, maskTemplate)
	}
	return s
}
