package suspects

// Every node is now and then the first to fail, because users' bugs strike wherever the work
// runs. If a node is sound, each of a namespace's doubtful failures lands on it with a chance
// equal to its share of that namespace's work. A node stands out if so many have landed on it
// that this is hard to believe.

import (
	"maps"
	"math"
	"slices"

	"github.com/taskwire/taskwire/internal/util/evidence"
)

const (
	// falseAlarmChance is how likely it may be that any sound node of a cluster stands out.
	falseAlarmChance = 0.02
	// screeningChance spares most nodes the look at their work. Only one whose failures would be
	// less likely than this on an average node gets it.
	screeningChance = 0.01
	// leastShare is the least work that a node is taken to have done, as a part of the average.
	// Work is on record only once it has ended, and that of services never is.
	leastShare = 0.5
)

// comparison sets the nodes against each other over some kinds of failure.
type comparison struct {
	kinds []evidence.Kind
	// minFailures is the fewest with which a node can stand out, however quiet the others are.
	minFailures int
}

// comparisons has a second comparison without plain exits, whose number would hide the rarer kind.
var comparisons = []comparison{
	{kinds: []evidence.Kind{evidence.Unexplained, evidence.Exit}, minFailures: 3},
	{kinds: []evidence.Kind{evidence.Unexplained}, minFailures: 2},
}

// tally counts failures by namespace.
type tally map[string]int

func (t tally) total() int {
	total := 0
	for _, count := range t {
		total += count
	}
	return total
}

// candidate is a node that has more failures in a comparison than an average node would.
type candidate struct {
	node     *nodeEvidence
	failures int
	// cluster counts the failures on all the cluster's nodes, of which there are clusterNodes.
	cluster      tally
	clusterNodes int
}

// weighDoubtful marks the nodes that stand out.
func (in Input) weighDoubtful(byNode map[Node]*nodeEvidence) error {
	nodesByCluster := map[string][]*nodeEvidence{}
	for node, n := range byNode {
		nodesByCluster[node.Cluster] = append(nodesByCluster[node.Cluster], n)
	}

	var candidates []candidate
	for cluster, ofCluster := range nodesByCluster {
		for _, c := range comparisons {
			// The count is too low if the watcher may not list nodes.
			candidates = append(candidates, c.screen(ofCluster, max(in.NodeCounts[cluster], len(ofCluster)))...)
		}
	}
	if len(candidates) == 0 {
		return nil
	}

	nodes := map[Node]bool{}
	for _, candidate := range candidates {
		nodes[candidate.node.id] = true
	}
	shares, err := in.WorkShares(slices.Collect(maps.Keys(nodes)))
	if err != nil {
		return err
	}
	for _, candidate := range candidates {
		candidate.judge(shares[candidate.node.id])
	}
	return nil
}

// screen returns the candidates among the nodes of one cluster.
func (c comparison) screen(nodes []*nodeEvidence, clusterNodes int) []candidate {
	cluster := tally{}
	var candidates []candidate
	for _, n := range nodes {
		failures := c.separateFailures(n.doubtful)
		for _, r := range failures {
			cluster[r.Task.Namespace]++
		}
		if len(failures) >= c.minFailures {
			candidates = append(candidates,
				candidate{node: n, failures: len(failures), cluster: cluster, clusterNodes: clusterNodes})
		}
	}

	total := cluster.total()
	return slices.DeleteFunc(candidates, func(node candidate) bool {
		return chanceOfAtLeast(node.failures, total, 1/float64(clusterNodes)) > screeningChance
	})
}

// separateFailures returns one of a node's failures for each origin.
func (c comparison) separateFailures(records []*Record) []*Record {
	var separate []*Record
	origins := originsByTask(records)
	seen := map[string]bool{}
	for _, r := range records {
		if origin := origins[r.Task.ID]; slices.Contains(c.kinds, r.Kind) && !seen[origin] {
			seen[origin] = true
			separate = append(separate, r)
		}
	}
	return separate
}

// originsByTask gives all of a task's failures on a node the origin of its first, so that
// a task counts once however often it is retried.
func originsByTask(records []*Record) map[string]string {
	origins := map[string]string{}
	for _, r := range slices.Backward(records) {
		origins[r.Task.ID] = r.Origin
	}
	return origins
}

// judge marks the candidate's node if its share of the work does not explain its failures.
func (c candidate) judge(shares Shares) {
	expected := 0.0
	for namespace, failures := range c.cluster {
		expected += float64(failures) * shares[namespace]
	}
	total := c.cluster.total()
	expected = max(expected, leastShare*float64(total)/float64(c.clusterNodes))

	chance := chanceOfAtLeast(c.failures, total, expected/float64(total))
	if chance*float64(c.clusterNodes) <= falseAlarmChance {
		c.node.standsOut = true
		c.node.expected = max(c.node.expected, expected)
	}
}

// chanceOfAtLeast is the upper tail of the binomial distribution: how likely it is that
// at least hits of the tries succeed, if each does with the given chance.
func chanceOfAtLeast(hits, tries int, chance float64) float64 {
	if chance >= 1 {
		return 1
	}
	// The terms are kept as logarithms, because the first can be too small for a float.
	logTerm := float64(tries) * math.Log1p(-chance)
	fewer := 0.0
	for k := range hits {
		fewer += math.Exp(logTerm)
		logTerm += math.Log(float64(tries-k) / float64(k+1) * chance / (1 - chance))
	}
	return max(1-fewer, 0)
}
