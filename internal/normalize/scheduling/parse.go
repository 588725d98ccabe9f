// Package scheduling reads schedulers' messages: the default scheduler's in all
// its versions, and those of extenders, gang schedulers and queues.
package scheduling

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	maxReasons = 32
	maxText    = 300
)

// Message is a scheduler's message, taken apart.
type Message struct {
	// TotalNodes is nil if the message does not say.
	TotalNodes *int
	Reasons    []events.SchedulingReason
}

var (
	frame = regexp.MustCompile(`^(?:In hyperNode \S+: )?(?:\d+/(\d+)|all) nodes are (?:un)?available(?::\s*|\.?$)`)
	// remarks follow the reasons. A full stop alone ends nothing: resource names have them.
	remarks = regexp.MustCompile(`[.,]? (?:no new claims to deallocate|still not schedulable|deallocation (?:and deletion )?of ResourceClaims? completed|preemption: )`)
	// nextItem starts a counted reason. Reasons have commas of their own.
	nextItem = regexp.MustCompile(`, \d+ `)
	counted  = regexp.MustCompile(`(?s)^(\d+) (.+)$`)
	// nodesAndReason is how HAMi reports, in Events of its own.
	nodesAndReason = regexp.MustCompile(`^(\d+) nodes (\w+)\(`)
)

// Parse never fails: text that it cannot read becomes a reason with code "other".
func (t Table) Parse(message string) Message {
	var m Message
	cutShort := strings.HasSuffix(message, " ...")
	body := strings.TrimSpace(strings.TrimSuffix(message, " ..."))
	head := frame.FindStringSubmatch(body)
	if strings.HasPrefix(body, "skip schedule deleting pod") {
		return m
	}
	if head == nil {
		if body == "no nodes available to schedule pods" {
			m.TotalNodes = new(0)
		}
		// Volcano's word on a gang can quote the reason of one of its pods.
		body, origin, quotes := strings.Cut(body, " Origin reason is ")
		if parts := nodesAndReason.FindStringSubmatch(body); parts != nil {
			nodes, _ := strconv.Atoi(parts[1])
			m.add(t, nodes, parts[2])
		} else {
			m.add(t, 0, body)
		}
		if _, origin, _ = strings.Cut(origin, ": "); quotes && frame.MatchString(origin) {
			quoted := t.Parse(origin)
			m.TotalNodes, m.Reasons = quoted.TotalNodes, append(m.Reasons, quoted.Reasons[:min(len(quoted.Reasons), maxReasons-1)]...)
		}
		return m
	}
	if total, err := strconv.Atoi(head[1]); err == nil {
		m.TotalNodes = &total
	}
	body = body[len(head[0]):]
	if at := remarks.FindStringIndex(body); at != nil {
		body, cutShort = body[:at[0]], false
	}
	if !counted.MatchString(body) { // A reason about the pod, given before any node was tried.
		m.add(t, 0, body)
		return m
	}
	for body != "" {
		item := body
		if at := nextItem.FindStringIndex(body); at != nil {
			item, body = body[:at[0]], body[at[0]+len(", "):]
		} else if body = ""; cutShort { // "Insufficient nvidia.c" names no resource.
			m.Reasons = append(m.Reasons[:min(len(m.Reasons), maxReasons-1)], events.SchedulingReason{Code: other, Text: text.Line(item, maxText)})
			break
		}
		nodes := 0
		if parts := counted.FindStringSubmatch(item); parts != nil {
			nodes, _ = strconv.Atoi(parts[1])
			item = parts[2]
		}
		m.add(t, nodes, item)
	}
	return m
}

func (m *Message) add(t Table, nodes int, reason string) {
	if reason = strings.TrimRight(reason, ". "); reason == "" || len(m.Reasons) == maxReasons {
		return
	}
	code, resource := t.classify(reason)
	m.Reasons = append(m.Reasons, events.SchedulingReason{
		Code: code, Nodes: nodes, Resource: text.Line(resource, maxText), Text: text.Line(reason, maxText),
	})
}
