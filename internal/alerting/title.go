package alerting

import (
	"fmt"
	"strings"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	maxTitleBytes = 700
	// defaultCluster is the name of a cluster that was not given one. Titles of its
	// tasks, nodes and outages leave it out.
	defaultCluster = "default"
)

// title returns an alert's title, such as "Job ml/llm on prod, rank 17: <summary>".
//
// It does not say whether the task has failed yet. That way it stays true, with no
// second message, when the task fails a moment after its pod.
func title(p *problem, rule *rules.Rule, cause *events.Cause) string {
	return text.Line(fullTitle(p, rule, cause), maxTitleBytes)
}

func fullTitle(p *problem, rule *rules.Rule, cause *events.Cause) string {
	if p.Outage && p.Cluster == defaultCluster {
		return cause.Summary
	}
	name := objectName(p)
	if name == "" {
		return clusterName(p) + ": " + cause.Summary
	}
	subject := name
	if p.Cluster != defaultCluster {
		subject += " on " + p.Cluster
	}

	isFailure := rule.Until == rules.Recovered || findsFailingPods(rule.Name)
	switch {
	case rule.Says != "":
		subject += " " + rule.Says
	case rule.Name == ruleInterruptedOften && strings.HasPrefix(cause.Summary, "It "):
		return subject + strings.TrimPrefix(cause.Summary, "It") // "Job ml/llm was interrupted 3 times…"
	case isFailure && cause.Rank != nil && !cause.Victim && !namesRank(cause):
		subject += fmt.Sprintf(", rank %d", *cause.Rank)
	case strings.HasPrefix(cause.Summary, name+" "):
		return subject + strings.TrimPrefix(cause.Summary, name) // Avoid "Node a: Node a was lost."
	}
	return subject + ": " + cause.Summary
}

// namesRank reports whether a cause's summary already gives its rank, as one from a log does.
func namesRank(cause *events.Cause) bool {
	inBrackets := strings.Contains(cause.Summary, fmt.Sprintf("(rank %d", *cause.Rank))
	return inBrackets || strings.HasPrefix(cause.Summary, fmt.Sprintf("Rank %d ", *cause.Rank))
}

// objectName names what a problem is about, as in "Job ml/llm" or "Node gpu-7". It
// is empty for a problem of a whole cluster.
func objectName(p *problem) string {
	switch {
	case p.Task != nil:
		return fmt.Sprintf("%s %s/%s", p.Task.Kind, p.Namespace, p.Name)
	case p.Node != "":
		return "Node " + p.Node
	case p.Kind != "":
		kind := strings.ToUpper(p.Kind[:1]) + p.Kind[1:]
		return kind + " " + strings.TrimPrefix(p.Namespace+"/"+p.Name, "/")
	}
	return ""
}

func clusterName(p *problem) string {
	if p.Cluster == events.AllClusters {
		return "Taskwire"
	}
	return "Cluster " + p.Cluster
}

// TasksSuffix is the sentence that ends the title of an alert about n tasks. Its
// wording is part of the stored format: NarrowTasks cuts it off stored titles, to
// show a team only its own tasks.
func TasksSuffix(n int) string {
	switch n {
	case 0:
		return ""
	case 1:
		return " 1 task is affected."
	}
	return fmt.Sprintf(" %d tasks are affected.", n)
}
