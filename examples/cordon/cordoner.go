package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// handledAnnotation marks a node that has been dealt with, and holds the alert's id.
	// If such a node is not cordoned, a person has uncordoned it.
	handledAnnotation = "taskwire.io/cordon-alert"
	// maxAlertAge is the age from which an alert is ignored. By then, a person may have
	// repaired the node.
	maxAlertAge = 10 * time.Minute
)

// cordoner decides what to do about each alert.
type cordoner struct {
	cluster    string
	maxPercent int
	apply      bool
}

// handleAlert is the subscription's handler. If it returns an error, the alert is
// delivered again, and the nodes are read afresh.
func (c cordoner) handleAlert(ctx context.Context, event events.Event) error {
	alert := event.Data.Alert
	if alert.Rule != "suspect-node" || time.Since(event.Time) > maxAlertAge {
		return nil
	}

	nodes, err := listNodes(ctx)
	if err != nil {
		return err
	}
	outcome, err := c.consider(ctx, event, nodes)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%s: %s\n", alert.Name, outcome)
	return err
}

// consider cordons the alert's node if it may, and says what it did.
func (c cordoner) consider(ctx context.Context, event events.Event, nodes []node) (outcome string, err error) {
	alert := event.Data.Alert
	index := slices.IndexFunc(nodes, func(n node) bool { return n.Metadata.Name == alert.Name })
	if index < 0 || nodes[index].Metadata.CreationTimestamp.After(event.Time) {
		return "left alone, since the node that was suspect is gone", nil
	}
	suspect := nodes[index]

	if _, handled := suspect.Metadata.Annotations[handledAnnotation]; handled {
		return "left alone, since it has the annotation " + handledAnnotation, nil
	}
	if suspect.Spec.Unschedulable {
		// Mark it all the same, or a repeat of this alert could undo a person's uncordoning.
		if c.apply {
			err = markAndCordon(ctx, suspect, alert.ID)
		}
		return "cordoned already", err
	}
	if limit := c.limit(nodes); countCordoned(nodes) >= limit {
		return fmt.Sprintf("left alone, since at most %d of the %d nodes may be cordoned", limit, len(nodes)), nil
	}

	if !c.apply {
		return "would be cordoned with -apply", nil
	}
	return "cordoned", markAndCordon(ctx, suspect, alert.ID)
}

// limit is how many of the nodes may be cordoned. It is rounded down.
func (c cordoner) limit(nodes []node) int {
	return len(nodes) * c.maxPercent / 100
}

func countCordoned(nodes []node) int {
	count := 0
	for _, n := range nodes {
		if n.Spec.Unschedulable {
			count++
		}
	}
	return count
}
