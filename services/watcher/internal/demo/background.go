package demo

import (
	"fmt"
	"slices"
	"time"
)

// routineJobs are the kinds of job that fill the cluster's past.
var routineJobs = []job{
	{
		kind:      pyTorchJob,
		namespace: "research",
		name:      "llm-ablation",
		user:      "foundation",
		replicas:  4,
		cpus:      96,
		gpus:      8,
		runTime:   7 * time.Hour,
	},
	{
		kind:      pyTorchJob,
		namespace: "research",
		name:      "preference-tune",
		user:      "alignment",
		replicas:  2,
		cpus:      96,
		gpus:      8,
		runTime:   3 * time.Hour,
	},
	{
		kind:      pyTorchJob,
		namespace: "vision",
		name:      "detector",
		user:      "perception",
		replicas:  2,
		cpus:      96,
		gpus:      8,
		runTime:   5 * time.Hour,
	},
	{
		kind:      pyTorchJob,
		namespace: "speech",
		name:      "vocoder",
		user:      "audio",
		replicas:  2,
		cpus:      48,
		gpus:      4,
		runTime:   4 * time.Hour,
	},
	{
		kind:      batchJob,
		namespace: "research",
		name:      "eval-suite",
		user:      "retrieval",
		replicas:  2,
		cpus:      16,
		gpus:      2,
		runTime:   time.Hour,
	},
	{
		kind:      batchJob,
		namespace: "vision",
		name:      "caption-frames",
		user:      "generative",
		replicas:  3,
		cpus:      8,
		gpus:      1,
		runTime:   2 * time.Hour,
	},
	{
		kind:      batchJob,
		namespace: "data",
		name:      "export-features",
		user:      "pipelines",
		replicas:  1,
		cpus:      32,
		runTime:   40 * time.Minute,
	},
}

// routineCrashes are the ways in which those jobs fail. Running out of memory is twice as likely as the others.
var routineCrashes = []*crash{outOfMemory, outOfMemory, cudaOutOfMemory, pythonKeyError, sigterm}

// addPastJobs fills two weeks with routine jobs, of which about one in five fails.
func (c *cluster) addPastJobs() {
	const (
		firstJobNumber = 100
		failureOdds    = 5
	)
	flaky := flakyNode{node: c.gpuNodes[9]}
	next := c.ago(14 * day)
	for number := firstJobNumber; next.Before(c.ago(2 * time.Hour)); number++ {
		spec := pick(c.random, routineJobs)
		spec.name = fmt.Sprintf("%s-%d", spec.name, number)
		spec.created = next
		spec.runTime = c.roughly(spec.runTime)
		nodes := c.shuffledNodesFor(spec)

		// The last day is the one that the overview shows, so it gets four times as many jobs, a quarter as long.
		next = spec.created.Add(c.roughly(time.Hour))
		if next.After(c.ago(day)) {
			next = spec.created.Add(c.roughly(15 * time.Minute))
			spec.runTime = (spec.runTime / 4).Truncate(time.Second)
		}

		// Leave out a job that has not ended well before now. Only the incidents should be recent enough to alert.
		j := c.schedule(spec, nodes)
		firstPod := j.pods[0]
		if firstPod.node == nil || !firstPod.ended.Before(c.ago(detailedHistory)) {
			continue
		}
		if c.oneIn(failureOdds) {
			c.failAtRandom(j)
		} else {
			flaky.host(j)
		}
		c.addJob(j)
	}
}

// shuffledNodesFor returns the nodes that suit a job, in random order.
func (c *cluster) shuffledNodesFor(spec job) []*node {
	nodes := c.gpuNodes[:h100NodeCount]
	switch {
	case spec.gpus == 0:
		nodes = c.cpuNodes
	case spec.kind == batchJob:
		nodes = c.gpuNodes[h100NodeCount:] // Evaluation makes do with the older model.
	}
	nodes = slices.Clone(nodes)
	c.random.Shuffle(len(nodes), func(a, b int) { nodes[a], nodes[b] = nodes[b], nodes[a] })
	return nodes
}

// failAtRandom has one of a job's pods crash, and the others follow it half a minute later.
func (c *cluster) failAtRandom(j *job) {
	for _, p := range j.pods {
		p.crash = peerGone(p.rank)
	}

	first := pick(c.random, j.pods)
	first.ended = first.ended.Add(-30 * time.Second)
	first.crash = pick(c.random, routineCrashes)
	if j.gpus == 0 {
		first.crash = outOfMemory // The other logs are those of training on GPUs.
	}
	first.preempted = first.crash == sigterm
}

// flakyNode is a node whose GPU memory fails now and then, which puts it first on the repair list.
type flakyNode struct {
	node *node
	// jobs counts those that have had a pod on it.
	jobs int
}

// host has every fifth job on the node fail there, and its other pods follow half a minute later.
func (f *flakyNode) host(j *job) {
	const failEvery = 5
	rank := slices.IndexFunc(j.pods, func(p *pod) bool { return p.node == f.node })
	if rank < 0 {
		return
	}
	f.jobs++
	if f.jobs%failEvery != 0 {
		return
	}

	for _, p := range j.pods {
		p.crash = peerGone(p.rank)
	}
	j.pods[rank].ended = j.pods[rank].ended.Add(-30 * time.Second)
	j.pods[rank].crash = eccError(rank)
}

const smokeTestNamespace = "ci"

// addSmokeTest plans one of an endless series of short jobs, so that the web page has something live to show. The
// second one fails, and every eighth after that.
func (c *cluster) addSmokeTest(number int, at time.Time) {
	j := c.schedule(job{
		kind:      batchJob,
		namespace: smokeTestNamespace,
		name:      fmt.Sprintf("smoke-test-%d", at.Unix()),
		user:      "release",
		replicas:  1,
		cpus:      2,
		created:   at,
		waitTime:  time.Second,
		runTime:   c.roughly(30 * time.Second),
		ttl:       10 * time.Minute,
	}, c.cpuNodes)
	if number%8 == 1 {
		j.pods[0].crash = pythonKeyError
	}
	c.addJob(j)
}

// pauseAfterSmokeTest grows from 15 seconds to 5 minutes, so that the smoke tests do not bury the incidents.
func pauseAfterSmokeTest(number int) time.Duration {
	return min(time.Duration(number+1)*15*time.Second, 5*time.Minute)
}
