// Package scheduling explains why a pod cannot be scheduled, from the scheduler's
// message. It reads the default scheduler's messages in all their versions, and
// those of extenders, gang schedulers and queues. A typical one is:
//
//	0/50 nodes are available: 2 Insufficient nvidia.com/gpu, 48 node(s) had untolerated taint(s). preemption: ...
//
// Start at [Table.Parse] (parse.go), which splits that into a header, reasons and
// trailing remarks. classify.go gives each reason a code, such as "insufficient"
// or "taint", and summary.go writes one sentence for people.
package scheduling

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// maxReasons bounds the reasons of a message, and maxTextBytes each text in a reason.
	maxReasons   = 32
	maxTextBytes = 300

	// truncationMark ends a message that Kubernetes has cut short.
	truncationMark = " ..."
	// unknownNodes is the node count of a reason that gives none.
	unknownNodes = 0
)

var (
	// headerPattern matches "0/3 nodes are available: " and Volcano's variants of it.
	// Its group is the total number of nodes.
	headerPattern = regexp.MustCompile(
		`^(?:In hyperNode \S+: )?(?:\d+/(\d+)|all) nodes are (?:un)?available(?::\s*|\.?$)`)

	// remarksPattern matches the start of what schedulers add after the reasons. A full
	// stop is not enough to go by, because resource names contain them.
	remarksPattern = regexp.MustCompile(`[.,]? (?:no new claims to deallocate|still not schedulable|` +
		`deallocation (?:and deletion )?of ResourceClaims? completed|preemption: )`)

	// nextReasonPattern matches the boundary between two reasons. A comma is not enough
	// to go by, because reasons contain them.
	nextReasonPattern = regexp.MustCompile(`, \d+ `)

	// countedReasonPattern splits "2 Insufficient cpu" into the node count and the text.
	countedReasonPattern = regexp.MustCompile(`(?s)^(\d+) (.+)$`)

	// kaiGangPattern matches the words after which KAI says why the rest of a gang does not fit.
	kaiGangPattern = regexp.MustCompile(` Additional pods cannot be scheduled[^:]* due to: `)
	// kaiHeaderPattern matches the start of KAI's list of reasons, and kaiNextReasonPattern the
	// boundary between two of them.
	kaiHeaderPattern     = regexp.MustCompile(`no nodes with enough resources were found: `)
	kaiNextReasonPattern = regexp.MustCompile(`\.\s+(\d+ )`)
	// kaiPrefixPattern matches the node pool and the kind of error that KAI puts first.
	kaiPrefixPattern = regexp.MustCompile(`^(?:Node-Pool '[^']*': )?` +
		`(?:(?:PodSchedulingErrors|OverLimit|NonPreemptibleOverQuota|QueueDoesNotExist): )?`)

	// hamiPattern splits "2 nodes CardInsufficientMemory(node-a,node-b)",
	// which the HAMi vGPU scheduler reports in Events of its own.
	hamiPattern = regexp.MustCompile(`^(\d+) nodes (\w+)\(`)
)

// Message is a scheduler's message, taken apart.
type Message struct {
	// TotalNodes is how many nodes the scheduler considered, or nil if it does not say.
	TotalNodes *int
	Reasons    []events.SchedulingReason
}

// Parse takes a scheduler's message apart. It never fails: text that it cannot read
// becomes a reason with the code "other".
func (t Table) Parse(message string) Message {
	body, truncated := strings.CutSuffix(message, truncationMark)
	body = strings.TrimSpace(body)
	if strings.HasPrefix(body, "skip schedule deleting pod") {
		return Message{}
	}

	header := headerPattern.FindStringSubmatch(body)
	if header == nil {
		return t.parseWithoutHeader(body)
	}
	body = body[len(header[0]):]

	if remarks := remarksPattern.FindStringIndex(body); remarks != nil {
		body = body[:remarks[0]]
		truncated = false // Only the remarks were cut short.
	}

	parsed := Message{Reasons: t.parseReasons(body, truncated)}
	if total, err := strconv.Atoi(header[1]); err == nil {
		parsed.TotalNodes = &total
	}
	return parsed
}

// parseWithoutHeader reads a message that has no list of nodes, such as a queue's.
func (t Table) parseWithoutHeader(body string) Message {
	var parsed Message
	if body == "no nodes available to schedule pods" {
		parsed.TotalNodes = new(0)
	}

	body = kaiPrefixPattern.ReplaceAllString(body, "")
	if kaiGangPattern.MatchString(body) || kaiHeaderPattern.MatchString(body) {
		return t.parseKAI(body)
	}

	// Volcano's message about a gang can quote the message of one of its pods, as in
	// "... Origin reason is worker-0: 0/4 nodes are unavailable: 4 Insufficient cpu."
	own, origin, _ := strings.Cut(body, " Origin reason is ")
	_, quoted, _ := strings.Cut(origin, ": ")

	nodes, reason := splitNodeCount(hamiPattern, own)
	parsed.Reasons = t.appendReason(nil, nodes, reason)

	if headerPattern.MatchString(quoted) {
		ofPod := t.Parse(quoted)
		parsed.TotalNodes = ofPod.TotalNodes
		parsed.Reasons = append(parsed.Reasons, withRoomForOneMore(ofPod.Reasons)...)
	}
	return parsed
}

// parseKAI reads a message of the KAI scheduler, which may begin with a sentence about a gang:
//
//	Resources were found for 3 pods while 8 are required for gang scheduling. Additional pods cannot
//	be scheduled due to: no nodes with enough resources were found: 5 cannot allocate all claims.
func (t Table) parseKAI(body string) Message {
	var reasons []events.SchedulingReason
	if boundary := kaiGangPattern.FindStringIndex(body); boundary != nil {
		reasons = t.appendReason(reasons, unknownNodes, body[:boundary[0]])
		body = body[boundary[1]:]
	}
	if header := kaiHeaderPattern.FindStringIndex(body); header != nil {
		body = kaiNextReasonPattern.ReplaceAllString(body[header[1]:], ", $1")
	}
	return Message{Reasons: append(reasons, withRoomForOneMore(t.parseReasons(body, false))...)}
}

// PendingCheck is the message of a task whose queue waits for an admission check. detail is
// what the check says, and may be empty.
func PendingCheck(name, detail string) Message {
	reason := name
	if detail != "" {
		reason += " (" + strings.TrimRight(detail, ". ") + ")"
	}
	pending := events.SchedulingReason{Code: codeAdmissionCheck, Text: text.Line(reason, maxTextBytes)}
	return Message{Reasons: []events.SchedulingReason{pending}}
}

// parseReasons reads the list after the header, such as "1 Insufficient cpu, 2 Too
// many pods". truncated says that the end of its last reason is missing.
func (t Table) parseReasons(list string, truncated bool) []events.SchedulingReason {
	if !countedReasonPattern.MatchString(list) {
		// The reason is about the pod itself, and was given before any node was tried.
		return t.appendReason(nil, unknownNodes, list)
	}

	var reasons []events.SchedulingReason
	for list != "" {
		var item string
		item, list = cutFirstReason(list)

		isLast := list == ""
		if isLast && truncated {
			// Do not classify it: "Insufficient nvidia.c" would name a resource that does not exist.
			partial := events.SchedulingReason{Code: codeOther, Text: text.Line(item, maxTextBytes)}
			return append(withRoomForOneMore(reasons), partial)
		}

		nodes, reason := splitNodeCount(countedReasonPattern, item)
		reasons = t.appendReason(reasons, nodes, reason)
	}
	return reasons
}

func cutFirstReason(list string) (first, rest string) {
	boundary := nextReasonPattern.FindStringIndex(list)
	if boundary == nil {
		return list, ""
	}
	return list[:boundary[0]], list[boundary[0]+len(", "):]
}

// splitNodeCount splits an item by a pattern whose groups are a node count and a
// reason. An item that does not match is all reason.
func splitNodeCount(pattern *regexp.Regexp, item string) (nodes int, reason string) {
	match := pattern.FindStringSubmatch(item)
	if match == nil {
		return unknownNodes, item
	}
	nodes, _ = strconv.Atoi(match[1]) // On overflow it gives the largest int.
	return nodes, match[2]
}

// appendReason classifies a reason and appends it, unless it is empty or the list is full.
func (t Table) appendReason(reasons []events.SchedulingReason, nodes int, reason string) []events.SchedulingReason {
	reason = strings.TrimRight(reason, ". ")
	if reason == "" || len(reasons) == maxReasons {
		return reasons
	}

	code, resource := t.classify(reason)
	return append(reasons, events.SchedulingReason{
		Code:     code,
		Nodes:    nodes,
		Resource: text.Line(resource, maxTextBytes),
		Text:     text.Line(reason, maxTextBytes),
	})
}

func withRoomForOneMore(reasons []events.SchedulingReason) []events.SchedulingReason {
	return reasons[:min(len(reasons), maxReasons-1)]
}
