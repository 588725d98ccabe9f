package demo

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// peersFollowAfter is how soon the other ranks abort once one has died.
	peersFollowAfter = 6 * time.Second
	// recreateAfter is how soon after that the operator replaces the failed pods.
	recreateAfter = 4 * time.Second
)

// run is the plan of one set of a job's pods, from their creation to the failure that ends them all.
type run struct {
	// nodes has a node for each rank.
	nodes []*node
	// waitTime is how long the pods wait for those nodes, and runTime how long they then hold them.
	waitTime time.Duration
	runTime  time.Duration
	// failingRank is the first to fail, with this crash.
	failingRank int
	crash       *crash
	preempted   bool
}

// addRestartedJob plans a training job that is run three times. It loses a GPU, is preempted, and at last fails of its
// own bug, whose exit code the operator does not retry. The job has four ranks, and needs a fifth node as a spare.
func (c *cluster) addRestartedJob(nodes []*node) {
	const (
		rankWithBadGPU = 2
		repairTime     = 3 * time.Hour
	)
	j := &job{
		kind:            pyTorchJob,
		namespace:       "research",
		name:            "llm-finetune",
		user:            "alignment",
		replicas:        4,
		cpus:            96,
		gpus:            8,
		created:         c.ago(11 * time.Hour),
		retriesSignals:  true,
		checkpointEvery: "30m",
	}
	badNode, spare := nodes[rankWithBadGPU], nodes[j.replicas]
	withSpare := []*node{nodes[0], nodes[1], spare, nodes[3]}
	c.add(change{at: j.created, object: j.object(noOutcome, j.created)})

	gpuLostAt := c.addRun(j, run{
		nodes:       nodes,
		runTime:     192 * time.Minute,
		failingRank: rankWithBadGPU,
		crash:       gpuOffTheBus(rankWithBadGPU),
	})
	c.breakNodeFor(badNode, gpuLostAt, repairTime, func(status *corev1.NodeStatus) {
		status.Allocatable[gpuResource] = resource.MustParse("7")
	})

	c.addRun(j, run{
		nodes:       withSpare,
		runTime:     227 * time.Minute,
		failingRank: 0,
		crash:       sigterm,
		preempted:   true,
	})

	c.addRun(j, run{
		nodes:       withSpare,
		waitTime:    24 * time.Minute,
		runTime:     145 * time.Minute,
		failingRank: 1,
		crash:       missingLabels(1),
	})
	end := j.endTime()
	c.add(change{at: end, object: j.object(j.outcome(), end)})
}

// addRun plans a job's next run, whose pods take the place and the names of those it has. It returns the time of the
// run's first failure.
func (c *cluster) addRun(j *job, plan run) (failedAt time.Time) {
	created := j.created
	if len(j.pods) > 0 {
		created = j.endTime().Add(recreateAfter)
	}
	for _, replaced := range j.pods {
		changes := replaced.changes()
		c.add(change{at: created, object: changes[len(changes)-1].object, deleted: true})
	}

	scheduled := created.Add(plan.waitTime)
	failedAt = scheduled.Add(plan.runTime)
	j.pods = nil
	for rank := range j.replicas {
		p := &pod{
			job:       j,
			rank:      rank,
			node:      plan.nodes[rank],
			created:   created,
			scheduled: scheduled,
			started:   scheduled.Add(imagePullTime),
			ended:     failedAt.Add(peersFollowAfter),
			crash:     peerAborted(rank),
		}
		if rank == plan.failingRank {
			p.ended = failedAt
			p.crash = plan.crash
			p.preempted = plan.preempted
		}
		p.node.reserve(j.slotsPerPod(), p.scheduled, p.ended)
		j.pods = append(j.pods, p)

		changes := p.changes()
		c.add(changes...)
		c.add(change{at: p.ended, object: changes[len(changes)-1].object, log: p.crash.logLines()})
	}
	return failedAt
}
