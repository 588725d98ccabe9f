package sink

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxNamedCounts is how many causes or namespaces a digest names before it adds up the others.
const maxNamedCounts = 5

// statusOrder is the order in which a digest lists alerts, by the first word of their status.
var statusOrder = []string{"critical", "warning", "info", "notice", "resolved"}

// Digest collects many alert events into one message. The zero value is an empty digest.
type Digest struct {
	// latest has the latest event of each alert, in the order in which the alerts first appeared.
	latest []*events.Event
	// index gives an alert's place in latest, by its id.
	index map[string]int
	// isNew has the ids of the alerts that the sink had not heard of before this digest.
	isNew map[string]bool
	// id is a hash of the ids of all the events, so the same events always give the same message id.
	id string
}

// Add puts an event in the digest. It replaces any earlier event of the same alert.
func (d *Digest) Add(event *events.Event) {
	if d.index == nil {
		d.index = map[string]int{}
		d.isNew = map[string]bool{}
	}

	alert := event.Data.Alert
	if i, seen := d.index[alert.ID]; seen {
		d.latest[i] = event
	} else {
		d.index[alert.ID] = len(d.latest)
		d.latest = append(d.latest, event)
	}
	isNotice := alert.Resolution == events.ResolutionNotice
	if event.Type == events.AlertOpened || alert.Change == events.ChangeRoute || isNotice {
		d.isNew[alert.ID] = true
	}
	d.id = record.ID(d.id, event.ID)
}

// Len is the number of different alerts in the digest.
func (d *Digest) Len() int { return len(d.latest) }

// Message returns the digest as a message. A digest of one alert gives that alert's ordinary message.
func (d *Digest) Message() *Message {
	if len(d.latest) == 1 {
		return &Message{ID: d.latest[0].ID, Event: d.latest[0]}
	}
	return &Message{ID: d.id, Digest: d}
}

// content puts the counts before the list of alerts, and the most severe alerts first, because a service's size
// limit may cut the list short.
func (d *Digest) content() content {
	c := content{title: d.title()}

	severities := map[string]int{}
	causes := map[string]int{}
	namespaces := map[string]int{}
	for _, event := range d.latest {
		severities[string(event.Data.Alert.Severity)]++
		causes[string(causeOrEmpty(event).Code)]++
		namespaces[event.Data.Namespace]++
		if !endsAlert(event.Data.Alert) {
			c.owners = append(c.owners, ownersOf(event)...)
		}
	}
	c.addFact("Severities", formatCounts(severities)...)
	c.addFact("Causes", formatCounts(causes)...)
	c.addFact("Namespaces", formatCounts(namespaces)...)
	c.addFact("All of them", "taskwire alerts")

	mostSevereFirst := func(a, b *events.Event) int { return statusRank(a) - statusRank(b) }
	for _, event := range slices.SortedStableFunc(slices.Values(d.latest), mostSevereFirst) {
		c.facts = append(c.facts, "• "+titleWithStatus(event.Data.Alert))
	}
	return c
}

// title counts the alerts. One that both opened and resolved within the digest counts as new and as resolved.
func (d *Digest) title() string {
	var updated, resolved int
	for _, event := range d.latest {
		switch {
		case endsAlert(event.Data.Alert):
			resolved++
		case !d.isNew[event.Data.Alert.ID]:
			updated++
		}
	}
	const format = "[digest] Many alerts at once: %d new, %d updated, %d resolved."
	return fmt.Sprintf(format, len(d.isNew), updated, resolved)
}

// statusRank is the place of an event's status in statusOrder.
func statusRank(event *events.Event) int {
	alertStatus := status(event.Data.Alert)
	return slices.IndexFunc(statusOrder, func(word string) bool { return strings.HasPrefix(alertStatus, word) })
}

// formatCounts gives phrases like "ml 12", the largest count first. The count of the empty name, and those beyond
// the first few, are added up in a last phrase like "others 3".
func formatCounts(counts map[string]int) []string {
	largestFirst := func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	}

	var phrases []string
	others := 0
	for _, name := range slices.SortedFunc(maps.Keys(counts), largestFirst) {
		if name == "" || len(phrases) == maxNamedCounts {
			others += counts[name]
			continue
		}
		phrases = append(phrases, fmt.Sprintf("%s %d", name, counts[name]))
	}
	if others > 0 {
		phrases = append(phrases, fmt.Sprintf("others %d", others))
	}
	return phrases
}
