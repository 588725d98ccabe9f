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

// Digest gathers the alert events of a storm into one message.
type Digest struct {
	alerts []*events.Event // the last word on each, in the order in which they came
	place  map[string]int
	opened map[string]bool
	id     string
}

// Add counts an event.
func (d *Digest) Add(e *events.Event) {
	if d.place == nil {
		d.place, d.opened = map[string]int{}, map[string]bool{}
	}
	alert := e.Data.Alert
	if _, known := d.place[alert.ID]; !known {
		d.place[alert.ID], d.alerts = len(d.alerts), append(d.alerts, nil)
	}
	d.alerts[d.place[alert.ID]], d.id = e, record.ID(d.id, e.ID)
	if e.Type == events.AlertOpened || alert.Change == events.ChangeRoute {
		d.opened[alert.ID] = true
	}
}

// Len is how many alerts it holds.
func (d *Digest) Len() int { return len(d.alerts) }

// Message is the digest, or if it holds only one alert, that alert.
func (d *Digest) Message() *Message {
	if len(d.alerts) == 1 {
		return &Message{ID: d.alerts[0].ID, Event: d.alerts[0]}
	}
	return &Message{ID: d.id, Digest: d}
}

// content puts the counts first, since the list may be cut.
func (d *Digest) content() (c content) {
	resolved, updated := 0, 0
	severities, causes, namespaces := map[string]int{}, map[string]int{}, map[string]int{}
	for _, e := range d.alerts {
		if e.Type == events.AlertResolved {
			resolved++
		} else {
			c.owners = append(c.owners, owners(e)...)
			if !d.opened[e.Data.Alert.ID] {
				updated++
			}
		}
		severities[string(e.Data.Alert.Severity)]++
		causes[string(cmp.Or(e.Data.Cause, &events.Cause{}).Code)]++
		namespaces[e.Data.Namespace]++
	}
	c.title = fmt.Sprintf("[digest] Many alerts at once: %d new, %d updated, %d resolved.", len(d.opened), updated, resolved)
	c.add("Severities", tally(severities)...)
	c.add("Causes", tally(causes)...)
	c.add("Namespaces", tally(namespaces)...)
	c.add("All of them", "taskwire alerts")
	order := []string{"critical", "warning", "info", "resolved"}
	rank := func(e *events.Event) int {
		return slices.IndexFunc(order, func(word string) bool { return strings.HasPrefix(status(e.Data.Alert), word) })
	}
	for _, e := range slices.SortedStableFunc(slices.Values(d.alerts), func(a, b *events.Event) int { return rank(a) - rank(b) }) {
		c.facts = append(c.facts, "• ["+status(e.Data.Alert)+"] "+e.Data.Alert.Title)
	}
	return c
}

// tally lists the commonest first, and sums up the rest.
func tally(counts map[string]int) (parts []string) {
	others := counts[""]
	delete(counts, "")
	for i, name := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		if i < 5 {
			parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
		} else {
			others += counts[name]
		}
	}
	if others > 0 {
		parts = append(parts, fmt.Sprintf("others %d", others))
	}
	return parts
}
