package sink

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// These bound a message before any service's own limit is applied.
const (
	maxTitleBytes = 800
	maxLineBytes  = 400
	maxLogLines   = 15
	maxLogIndent  = 8
	maxMentions   = 20
	maxTaskLines  = 256
	maxNamedNodes = 8
)

// linkText labels the link to the task's page, where a service can label links.
const linkText = "Open the task"

// logLinePrefix starts each quoted log line, so that a container cannot print a line that passes for one of ours.
const logLinePrefix = "| "

// content is a message in plain words. It holds outside text, such as pod names and log lines, which each sink must
// escape in its service's way. The title, the facts and the log lines contain no line breaks.
type content struct {
	title string
	// facts are the lines under the title, like "Where: cluster prod, namespace ml".
	facts []string
	log   []string
	link  string
	// owners are the names in the tasks' owner annotations. See [content.mentions].
	owners []string
}

// content puts the message into words.
func (m *Message) content() content {
	var c content
	if m.Digest != nil {
		c = m.Digest.content()
	} else {
		c = alertContent(m.Event)
	}

	c.title = text.Line(c.title, maxTitleBytes)
	for i, fact := range c.facts {
		c.facts[i] = text.Line(fact, maxLineBytes)
	}
	c.log = cleanLogLines(m.Log)
	c.link = m.Link
	slices.Sort(c.owners)
	c.owners = slices.Compact(c.owners)
	return c
}

// cleanLogLines returns the last lines of a log, cleaned and cut. They keep some of their indentation, because a
// traceback is hard to read without it.
func cleanLogLines(lines []string) []string {
	if len(lines) > maxLogLines {
		lines = lines[len(lines)-maxLogLines:]
	}
	var cleaned []string
	for _, line := range lines {
		leadingSpaces := len(line) - len(strings.TrimLeft(line, " "))
		indent := min(leadingSpaces, maxLogIndent)
		cleaned = append(cleaned, line[:indent]+text.Line(line, maxLineBytes-indent))
	}
	return cleaned
}

// alertContent describes one alert event. A resolution says only how long the alert lasted, and mentions nobody.
func alertContent(event *events.Event) content {
	alert := event.Data.Alert
	c := content{title: titleWithStatus(alert)}
	if endsAlert(alert) {
		c.addFact("Lasted", alert.ResolvedAt.Sub(alert.OpenedAt).Round(time.Second).String())
		return c
	}

	cause := causeOrEmpty(event)
	task := taskOrEmpty(event)
	c.addFact("Where",
		labelled("cluster", strings.TrimPrefix(event.Data.Cluster, events.AllClusters)),
		labelled("namespace", event.Data.Namespace),
		labelled("node", cause.Node),
		labelled(podLabel(cause), cause.Pod),
	)
	c.addNodes(alert)
	c.addFact("Whose",
		labelled("user", task.User),
		labelled("owner", task.Annotations[rules.OwnerAnnotation]),
	)
	if cause.Code != events.CauseUnknown {
		c.addFact("Why",
			string(cause.Code),
			labelled("fault:", string(cause.Fault)),
			labelled("signature:", cause.Signature),
		)
	}
	c.addFact("Message", cause.Message)
	if alert.Pods > 1 {
		c.addFact("Pods", strconv.Itoa(alert.Pods))
	}
	if alert.Count > 1 {
		c.addFact("Times", strconv.Itoa(alert.Count))
	}
	c.addFact("Try", cause.Advice)

	c.addTasks(alert)
	c.owners = ownersOf(event)
	return c
}

// endsAlert tells the end of an alert from an open alert, and from a notice, which has a resolution too.
func endsAlert(alert *events.Alert) bool {
	return alert.Resolution != "" && alert.Resolution != events.ResolutionNotice
}

// addNodes names an outage's nodes, or only those that are still down once others are back.
func (c *content) addNodes(alert *events.Alert) {
	label, count := "Nodes", alert.NodeCount
	if alert.NodesDown > 0 && alert.NodesDown < alert.NodeCount {
		label, count = "Still down", alert.NodesDown
	}

	names := slices.Clone(alert.Nodes[:min(count, len(alert.Nodes), maxNamedNodes)])
	if more := count - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	c.addFact(label, names...)
}

// addTasks adds a line for each task that an alert lists, and one that counts the rest.
func (c *content) addTasks(alert *events.Alert) {
	shown := alert.Tasks[:min(len(alert.Tasks), maxTaskLines)]
	for _, task := range shown {
		c.facts = append(c.facts, taskLine(task))
	}
	if more := alert.TaskCount - len(shown); more > 0 {
		c.facts = append(c.facts, fmt.Sprintf("• and %d more", more))
	}
}

// podLabel keeps a pod that is not to blame from being taken for the culprit.
func podLabel(cause *events.Cause) string {
	if cause.PodIsExample() {
		return "for example pod"
	}
	return "pod"
}

// titleWithStatus gives a line like "[critical, update] Job ml/llm failed."
func titleWithStatus(alert *events.Alert) string {
	return "[" + status(alert) + "] " + alert.Title
}

// status starts with the severity of an open alert, with "resolved" or with "notice". Any detail follows a comma.
func status(alert *events.Alert) string {
	if alert.Resolution == events.ResolutionNotice {
		return string(events.ResolutionNotice)
	}
	if alert.Resolution != "" {
		return "resolved, " + string(alert.Resolution)
	}
	switch alert.Change {
	case "", events.ChangeRoute: // Either way, this is the first that the sink hears of the alert.
		return string(alert.Severity)
	case events.ChangeReminder:
		return string(alert.Severity) + ", still open"
	default:
		return string(alert.Severity) + ", update"
	}
}

// taskLine describes one of the tasks that an alert lists, like "• Job ml/eval (ada) failed".
func taskLine(task events.AlertTask) string {
	line := fmt.Sprintf("• %s %s/%s", task.Kind, task.Namespace, task.Name)
	if task.User != "" {
		line += " (" + task.User + ")"
	}
	if task.Failed {
		line += " failed"
	}
	return line
}

// ownersOf returns the owners of the alert's task and of the tasks that it lists. An owner annotation is a list like
// "@ada, ml-team". The result may hold repeats and empty names.
func ownersOf(event *events.Event) []string {
	var owners []string
	if task := event.Data.Task; task != nil {
		owners = strings.Split(task.Annotations[rules.OwnerAnnotation], ",")
	}
	for _, task := range event.Data.Alert.Tasks {
		owners = append(owners, strings.Split(task.Owner, ",")...)
	}
	for i, owner := range owners {
		owners[i] = strings.TrimPrefix(strings.TrimSpace(owner), "@")
	}
	return owners
}

func causeOrEmpty(event *events.Event) *events.Cause {
	return cmp.Or(event.Data.Cause, &events.Cause{})
}

func taskOrEmpty(event *events.Event) *events.Task {
	return cmp.Or(event.Data.Task, &events.Task{})
}

// labelled gives a phrase like "node gpu-17", or nothing if the value is empty.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

// addFact adds a line like "Name: first, second". It skips empty values, and adds no line if all are empty.
func (c *content) addFact(name string, values ...string) {
	values = slices.DeleteFunc(values, func(value string) bool { return value == "" })
	if len(values) > 0 {
		c.facts = append(c.facts, name+": "+strings.Join(values, ", "))
	}
}

// mentions returns the service's ids for the owners, each once. Only owners that the sink's settings list can be
// mentioned, so an annotation cannot notify a whole channel. The result is never nil, so that it encodes as [] and not
// as null.
func (c content) mentions(idByOwner map[string]string) []string {
	ids := []string{}
	for _, owner := range c.owners {
		id := idByOwner[owner]
		if id != "" && len(ids) < maxMentions && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// text returns the title, the facts and the log as lines of unescaped text. It leaves the link to the caller.
func (c content) text() string {
	lines := append([]string{c.title}, c.facts...)
	if len(c.log) > 0 {
		lines = append(lines, "Last lines:")
	}
	for _, line := range c.log {
		lines = append(lines, logLinePrefix+line)
	}
	return strings.Join(lines, "\n")
}
