package demo

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const checksNamespace = "ci"

func (c *cluster) ago(d time.Duration) time.Time { return c.now.Add(-d) }

// incidents are what the demo is there to show. They leave no GPU node wholly free.
func (c *cluster) incidents() {
	c.addNodes()
	c.oneRankDiesFirst(c.gpuPool[:12])
	c.aNodeIsLost(c.gpuPool[12:16])
	c.aThousandPods()
	rest := c.gpuPool[16:]
	c.run(c.plan(job{kind: deployment, namespace: "serving", name: "chat-api", user: "inference", size: 8, cpus: 16, gpus: 2, created: c.ago(20 * day), runs: forever}, rest))
	c.run(c.plan(job{kind: deployment, namespace: "serving", name: "gateway", user: "inference", size: 3, cpus: 4, created: c.ago(20 * day), runs: forever}, c.cpuPool))
	c.run(c.plan(job{kind: pyTorchJob, namespace: "vision", name: "segmenter-xl", user: "perception", size: 4, cpus: 48, gpus: 4, created: c.ago(9 * time.Hour), runs: forever}, rest))
	c.run(c.plan(job{kind: batchJob, namespace: "research", name: "embed-corpus", user: "retrieval", size: 3, cpus: 8, gpus: 1, created: c.ago(3 * time.Hour), runs: forever}, rest[4:]))
	c.run(c.plan(job{kind: pyTorchJob, namespace: "research", name: "reward-model", user: "alignment", size: 4, cpus: 96, gpus: 8, created: c.ago(4 * time.Minute), runs: forever}, c.gpuPool))

	stuck := c.plan(job{kind: batchJob, namespace: "data", name: "dedupe-crawl", user: "pipelines", size: 1, cpus: 16, created: c.ago(25 * time.Minute), runs: forever}, c.cpuPool)
	stuck.pods[0].badImage = true
	c.run(stuck)

	hungry := c.plan(job{kind: batchJob, namespace: "data", name: "tokenize-books", user: "pipelines", size: 1, cpus: 8, created: c.ago(70 * time.Minute), runs: 18 * time.Minute}, c.cpuPool)
	hungry.pods[0].exit = outOfMemory
	c.run(hungry)
}

// oneRankDiesFirst has a GPU fail under one rank. The others hang until NCCL's
// watchdog ends them, and a job that was waiting takes their nodes.
func (c *cluster) oneRankDiesFirst(pool []*node) {
	const culprit, watchdog = 7, 10 * time.Minute
	j := c.plan(job{kind: pyTorchJob, namespace: "research", name: "llm-pretrain", user: "foundation", size: len(pool), cpus: 96, gpus: 8,
		created: c.ago(63 * time.Minute), waits: 7 * time.Minute, runs: 50 * time.Minute}, pool)
	died := j.pods[0].ended.Add(-watchdog - time.Minute)
	for _, p := range j.pods {
		p.ended, p.exit = died.Add(watchdog+c.about(20*time.Second)), ncclTimeout(p.rank)
	}
	j.pods[culprit].ended, j.pods[culprit].exit = died, eccError(culprit)
	c.run(j)
	c.breakNode(pool[culprit], died.Add(25*time.Second), func(status *corev1.NodeStatus) { status.Allocatable[gpu] = resource.MustParse("7") })
	c.run(c.plan(job{kind: pyTorchJob, namespace: "vision", name: "video-diffusion", user: "generative", size: len(pool) - 1, cpus: 96, gpus: 8,
		created: c.ago(35 * time.Minute), waits: 30 * time.Minute, runs: forever}, pool))
}

// aNodeIsLost has the other ranks notice before the cluster does.
func (c *cluster) aNodeIsLost(pool []*node) {
	j := c.plan(job{kind: pyTorchJob, namespace: "speech", name: "asr-finetune", user: "audio", size: len(pool), cpus: 96, gpus: 8,
		created: c.ago(2 * time.Hour), runs: 90 * time.Minute}, pool)
	victim := j.pods[2]
	marked := victim.ended.Add(-5 * time.Minute)
	for _, p := range j.pods {
		if p != victim {
			p.ended, p.exit = marked.Add(-c.about(20*time.Second)), peerGone(p.rank)
		}
	}
	victim.lost = marked
	c.breakNode(victim.node, marked, func(status *corev1.NodeStatus) {
		status.Conditions = []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status.", LastTransitionTime: metav1.NewTime(marked),
		}}
	})
	c.run(j)
	c.run(c.plan(job{kind: pyTorchJob, namespace: "speech", name: "asr-finetune-resume", user: "audio", size: len(pool) - 1, cpus: 96, gpus: 8,
		created: c.ago(22 * time.Minute), runs: forever}, pool))
}

// aThousandPods is a job that works through its shards some hundreds at a time, and loses too many.
func (c *cluster) aThousandPods() {
	j := &job{kind: batchJob, namespace: "data", name: "filter-shards", user: "pipelines", size: 1000, cpus: 2, created: c.ago(4 * time.Hour), retries: 10}
	for rank := range j.size {
		p := &pod{job: j, rank: rank, node: c.cpuPool[rank%len(c.cpuPool)], created: j.created.Add(time.Duration(rank) * 3 * time.Second)}
		p.scheduled = p.created.Add(c.about(time.Minute))
		p.started = p.scheduled.Add(c.about(30 * time.Second))
		if p.ended = p.started.Add(c.about(12 * time.Minute)); rank > 400 && c.random.IntN(40) == 0 {
			p.ended, p.exit = p.started.Add(c.about(4*time.Minute)), outOfMemory
		}
		j.pods = append(j.pods, p)
	}
	c.run(j)
}

// ordinaryWork fills two weeks with jobs, of which about one in five fails.
func (c *cluster) ordinaryWork() {
	habits := []job{
		{kind: pyTorchJob, namespace: "research", name: "llm-ablation", user: "foundation", size: 4, cpus: 96, gpus: 8, runs: 7 * time.Hour},
		{kind: pyTorchJob, namespace: "research", name: "preference-tune", user: "alignment", size: 2, cpus: 96, gpus: 8, runs: 3 * time.Hour},
		{kind: pyTorchJob, namespace: "vision", name: "detector", user: "perception", size: 2, cpus: 96, gpus: 8, runs: 5 * time.Hour},
		{kind: pyTorchJob, namespace: "speech", name: "vocoder", user: "audio", size: 2, cpus: 48, gpus: 4, runs: 4 * time.Hour},
		{kind: batchJob, namespace: "research", name: "eval-suite", user: "retrieval", size: 2, cpus: 16, gpus: 2, runs: time.Hour},
		{kind: batchJob, namespace: "vision", name: "caption-frames", user: "generative", size: 3, cpus: 8, gpus: 1, runs: 2 * time.Hour},
		{kind: batchJob, namespace: "data", name: "export-features", user: "pipelines", size: 1, cpus: 32, runs: 40 * time.Minute},
	}
	mishaps := []*exit{outOfMemory, outOfMemory, cudaOutOfMemory, missingKey, terminated}
	for n, at := 100, c.ago(14*day); at.Before(c.ago(2 * time.Hour)); n++ {
		habit, pool := habits[c.random.IntN(len(habits))], slices.Clone(c.gpuPool)
		habit.name, habit.created, habit.runs = fmt.Sprintf("%s-%d", habit.name, n), at, c.about(habit.runs)
		if habit.gpus == 0 {
			pool = slices.Clone(c.cpuPool)
		}
		c.random.Shuffle(len(pool), func(a, b int) { pool[a], pool[b] = pool[b], pool[a] })
		// The last day is the busiest, since the overview shows it.
		if at = at.Add(c.about(time.Hour)); at.After(c.ago(day)) {
			at = habit.created.Add(c.about(15 * time.Minute))
			habit.runs = (habit.runs / 4).Truncate(time.Second)
		}
		j := c.plan(habit, pool)
		if first := j.pods[0]; first.node == nil || !first.ended.Before(c.ago(time.Hour)) {
			continue
		}
		if c.random.IntN(5) == 0 {
			for _, p := range j.pods {
				p.exit = peerGone(p.rank)
			}
			culprit := j.pods[c.random.IntN(j.size)]
			culprit.ended, culprit.exit = culprit.ended.Add(-30*time.Second), mishaps[c.random.IntN(len(mishaps))]
			if j.gpus == 0 {
				culprit.exit = outOfMemory
			}
			culprit.preempted = culprit.exit == terminated
		}
		c.run(j)
	}
}

// check is one of an endless series of short jobs, so that the page has something live to show.
func (c *cluster) check(n int, at time.Time) {
	j := c.plan(job{kind: batchJob, namespace: checksNamespace, name: fmt.Sprintf("smoke-test-%d", at.Unix()), user: "release", size: 1, cpus: 2,
		created: at, waits: time.Second, runs: c.about(30 * time.Second), ttl: 10 * time.Minute}, c.cpuPool)
	if n%8 == 1 {
		j.pods[0].exit = missingKey
	}
	c.run(j)
}
