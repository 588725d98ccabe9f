package sink

import "strings"

const (
	zeroWidthSpace = "\u200b"
	// markdownSpecials are the characters that need a backslash in Markdown.
	markdownSpecials = "\\*_~`|[]#>"
	codeFence        = "```"
)

var (
	mentionDefuser = strings.NewReplacer("@", "@"+zeroWidthSpace, "<", "<"+zeroWidthSpace)
	entityEscaper  = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
)

// defuseMentions keeps outside text, such as a log line with "@everyone" or "<!channel>" in it, from notifying
// anyone. It puts an invisible space after each character that can start a mention or a tag.
func defuseMentions(s string) string {
	return mentionDefuser.Replace(s)
}

// escapeEntities escapes the three characters that Slack and Telegram require to be written as HTML entities.
func escapeEntities(s string) string {
	return entityEscaper.Replace(s)
}

// escapeMarkdown makes outside text show literally in a chat that reads Markdown.
func escapeMarkdown(s string) string {
	var escaped strings.Builder
	for _, r := range defuseMentions(s) {
		if strings.ContainsRune(markdownSpecials, r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

// plainText renders the content and its link for a chat that reads mentions but no other markup.
func (c content) plainText() string {
	return defuseMentions(c.text()) + "\n" + c.link
}

// markdown renders the content and its link for a chat that reads Markdown.
func (c content) markdown() string {
	lines := []string{"**" + escapeMarkdown(c.title) + "**"}
	for _, fact := range c.facts {
		lines = append(lines, escapeMarkdown(fact))
	}
	if len(c.log) > 0 {
		// A backslash escapes nothing in a code block, so backticks are replaced to keep them from closing it.
		log := defuseMentions(strings.Join(c.log, "\n"))
		lines = append(lines, codeFence, strings.ReplaceAll(log, "`", "'"), codeFence)
	}
	lines = append(lines, c.link)
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
