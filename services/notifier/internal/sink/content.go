package sink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	maxLogLines = 15
	maxLine     = 400
)

// content is a message in plain words, which each sink escapes in its own way.
// No string in it holds a line break.
type content struct {
	title  string
	facts  []string
	log    []string
	link   string
	owners []string
}

func (m *Message) content() content {
	var c content
	if m.Digest != nil {
		c = m.Digest.content()
	} else {
		c = alertContent(m.Event)
	}
	c.title, c.link = text.Line(c.title, 800), m.Link
	for i, fact := range c.facts {
		c.facts[i] = text.Line(fact, maxLine)
	}
	for _, line := range m.Log[max(len(m.Log)-maxLogLines, 0):] {
		indent := min(len(line)-len(strings.TrimLeft(line, " ")), 8) // A traceback needs it.
		c.log = append(c.log, line[:indent]+text.Line(line, maxLine-indent))
	}
	slices.Sort(c.owners)
	c.owners = slices.Compact(c.owners)
	return c
}

// status is the severity of an open alert, and otherwise how it ended.
func status(a *events.Alert) string {
	if a.Resolution != "" {
		return "resolved, " + string(a.Resolution)
	}
	if a.Change == events.ChangeReminder {
		return string(a.Severity) + ", still open"
	}
	if a.Change != "" && a.Change != events.ChangeRoute {
		return string(a.Severity) + ", update"
	}
	return string(a.Severity)
}

func alertContent(e *events.Event) content {
	d := &e.Data
	alert, cause, task := d.Alert, cmp.Or(d.Cause, &events.Cause{}), cmp.Or(d.Task, &events.Task{})
	c := content{title: "[" + status(alert) + "] " + alert.Title}
	if alert.Resolution != "" {
		c.add("Lasted", alert.ResolvedAt.Sub(alert.OpenedAt).Round(time.Second).String())
		return c
	}
	c.add("Where", label("cluster", strings.TrimPrefix(d.Cluster, events.AllClusters)), label("namespace", d.Namespace), label("node", cause.Node), label("pod", cause.Pod))
	c.add("Whose", label("user", task.User), label("owner", task.Annotations[rules.OwnerAnnotation]))
	if cause.Code != events.CauseUnknown {
		c.add("Why", string(cause.Code), label("fault:", string(cause.Fault)), label("signature:", cause.Signature))
	}
	c.add("Message", cause.Message)
	if alert.Pods > 1 {
		c.add("Pods", fmt.Sprint(alert.Pods))
	}
	if alert.Count > 1 {
		c.add("Times", fmt.Sprint(alert.Count))
	}
	c.add("Try", cause.Advice)
	c.owners = owners(e)
	for _, t := range alert.Tasks {
		line := fmt.Sprintf("• %s %s/%s", t.Kind, t.Namespace, t.Name)
		if t.User != "" {
			line += " (" + t.User + ")"
		}
		if t.Failed {
			line += " failed"
		}
		c.facts = append(c.facts, line)
	}
	return c
}

func owners(e *events.Event) (names []string) {
	if task := e.Data.Task; task != nil {
		names = strings.Split(task.Annotations[rules.OwnerAnnotation], ",")
	}
	for _, task := range e.Data.Alert.Tasks {
		names = append(names, strings.Split(task.Owner, ",")...)
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(strings.TrimSpace(name), "@")
	}
	return names
}

func label(name, value string) string {
	if value == "" {
		return ""
	}
	return name + " " + value
}

func (c *content) add(name string, values ...string) {
	if values = slices.DeleteFunc(values, func(v string) bool { return v == "" }); len(values) > 0 {
		c.facts = append(c.facts, name+": "+strings.Join(values, ", "))
	}
}

// mentions are the ids of the owners that the sink's settings know.
func (c content) mentions(known map[string]string) []string {
	ids := []string{}
	for _, owner := range c.owners {
		if id := known[owner]; id != "" && len(ids) < 20 {
			ids = append(ids, id)
		}
	}
	return ids
}

// text is all of it but the link, one line after another.
func (c content) text() string {
	lines := append([]string{c.title}, c.facts...)
	if len(c.log) > 0 {
		lines = append(lines, "Last lines:")
	}
	for _, line := range c.log {
		lines = append(lines, "| "+line) // So that no line can pass for ours.
	}
	return strings.Join(lines, "\n")
}

// fit renders the content, and cuts it until the result's JSON is within a
// limit. It cuts before escaping, so no cut falls inside markup.
func fit[T any](c content, limit int, render func(content) T) T {
	facts, kept := c.facts, len(c.facts)
	for {
		out := render(c)
		switch {
		case len(encode(out)) <= limit:
			return out
		case len(c.log) > 3, len(c.log) > 0 && kept <= 3:
			c.log = c.log[1:] // The last lines say the most.
		case kept > 0:
			kept -= max(kept/8, 1)
			c.facts = append(facts[:kept:kept], fmt.Sprintf("… and %d more lines", len(facts)-kept))
		case len(c.title) > 40:
			c.title = text.Cut(c.title, len(c.title)*3/4)
		case c.link != "" || c.owners != nil:
			c.link, c.owners = "", nil
		default:
			return out
		}
	}
}

// inert puts a space of no width where a chat would see the start of a mention or a tag.
var inert = strings.NewReplacer("@", "@\u200b", "<", "<\u200b").Replace

// markdown is the content for chats that read Markdown.
func (c content) markdown() string {
	lines := []string{"**" + escapeMarkdown(c.title) + "**"}
	for _, fact := range c.facts {
		lines = append(lines, escapeMarkdown(fact))
	}
	if len(c.log) > 0 {
		lines = append(lines, "```", strings.ReplaceAll(inert(strings.Join(c.log, "\n")), "`", "'"), "```")
	}
	return strings.TrimSpace(strings.Join(append(lines, c.link), "\n"))
}

func escapeMarkdown(s string) string {
	var out strings.Builder
	for _, r := range inert(s) {
		if strings.ContainsRune("\\*_~`|[]#>", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
