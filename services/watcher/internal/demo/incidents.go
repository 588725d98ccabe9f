package demo

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// addIncidents plans what the demo is there to show. Between them, these jobs leave no GPU node wholly free, which is
// why the one that needs whole nodes has to wait.
func (c *cluster) addIncidents() {
	c.addRestartedJob(c.gpuNodes[:5])
	c.addGPUFailure(c.gpuNodes[:12])
	c.addLostNode(c.gpuNodes[12:16])
	c.addThousandPodJob()
	c.addHealthyWorkloads(c.gpuNodes[16:])
	c.addUnschedulableJob()
	c.addBadImageJob()
	c.addOutOfMemoryJob()
}

// addGPUFailure has a GPU fail under one rank of a training job. The other ranks hang until NCCL's watchdog ends them.
// Then a job that was waiting takes the healthy nodes.
func (c *cluster) addGPUFailure(nodes []*node) {
	const (
		failingRank     = 7
		watchdogTimeout = 10 * time.Minute
		// devicePluginDelay is how long the node takes to report that it has one GPU fewer.
		devicePluginDelay = 25 * time.Second
	)
	training := c.schedule(job{
		kind:      pyTorchJob,
		namespace: "research",
		name:      "llm-pretrain",
		user:      "foundation",
		replicas:  len(nodes),
		cpus:      96,
		gpus:      8,
		created:   c.ago(63 * time.Minute),
		waitTime:  7 * time.Minute,
		runTime:   50 * time.Minute,
	}, nodes)

	failedAt := training.pods[0].ended.Add(-watchdogTimeout - time.Minute)
	for _, p := range training.pods {
		p.ended = failedAt.Add(watchdogTimeout + c.roughly(20*time.Second))
		p.crash = ncclTimeout(p.rank)
	}
	first := training.pods[failingRank]
	first.ended = failedAt
	first.crash = eccError(failingRank)
	c.addJob(training)

	c.breakNode(nodes[failingRank], failedAt.Add(devicePluginDelay), func(status *corev1.NodeStatus) {
		status.Allocatable[gpuResource] = resource.MustParse("7")
	})

	c.addJob(c.schedule(job{
		kind:      pyTorchJob,
		namespace: "vision",
		name:      "video-diffusion",
		user:      "generative",
		replicas:  len(nodes) - 1,
		cpus:      96,
		gpus:      8,
		created:   c.ago(35 * time.Minute),
		waitTime:  30 * time.Minute,
		runTime:   forever,
	}, nodes))
}

// addLostNode has a node go silent under a training job. The other ranks notice, and fail, before the cluster does.
// The job is then started again on the nodes that are left.
func (c *cluster) addLostNode(nodes []*node) {
	// evictionDelay is how long Kubernetes leaves a pod on a node that is not ready.
	const evictionDelay = 5 * time.Minute
	training := c.schedule(job{
		kind:      pyTorchJob,
		namespace: "speech",
		name:      "asr-finetune",
		user:      "audio",
		replicas:  len(nodes),
		cpus:      96,
		gpus:      8,
		created:   c.ago(2 * time.Hour),
		runTime:   90 * time.Minute,
	}, nodes)

	onLostNode := training.pods[2]
	notReadyAt := onLostNode.ended.Add(-evictionDelay)
	onLostNode.nodeLostAt = notReadyAt
	for _, p := range training.pods {
		if p != onLostNode {
			p.ended = notReadyAt.Add(-c.roughly(20 * time.Second))
			p.crash = peerGone(p.rank)
		}
	}
	c.breakNode(onLostNode.node, notReadyAt, func(status *corev1.NodeStatus) {
		status.Conditions = []corev1.NodeCondition{{
			Type:               corev1.NodeReady,
			Status:             corev1.ConditionUnknown,
			Reason:             "NodeStatusUnknown",
			Message:            "Kubelet stopped posting node status.",
			LastTransitionTime: metav1.NewTime(notReadyAt),
		}}
	})
	c.addJob(training)

	c.addJob(c.schedule(job{
		kind:      pyTorchJob,
		namespace: "speech",
		name:      "asr-finetune-resume",
		user:      "audio",
		replicas:  len(nodes) - 1,
		cpus:      96,
		gpus:      8,
		created:   c.ago(22 * time.Minute),
		runTime:   forever,
	}, nodes))
}

// addThousandPodJob plans a Job that works through its shards, some hundreds at a time. Some of the later shards run
// out of memory, and they are more than the Job allows.
func (c *cluster) addThousandPodJob() {
	const (
		podInterval   = 3 * time.Second
		lastSafeShard = 400
		failureOdds   = 40
	)
	j := &job{
		kind:         batchJob,
		namespace:    "data",
		name:         "filter-shards",
		user:         "pipelines",
		replicas:     1000,
		cpus:         2,
		created:      c.ago(4 * time.Hour),
		backoffLimit: 10,
	}
	for rank := range j.replicas {
		p := &pod{job: j, rank: rank, node: c.cpuNodes[rank%len(c.cpuNodes)]}
		p.created = j.created.Add(time.Duration(rank) * podInterval)
		p.scheduled = p.created.Add(c.roughly(time.Minute))
		p.started = p.scheduled.Add(c.roughly(30 * time.Second))
		p.ended = p.started.Add(c.roughly(12 * time.Minute))
		if rank > lastSafeShard && c.oneIn(failureOdds) {
			p.ended = p.started.Add(c.roughly(4 * time.Minute))
			p.crash = outOfMemory
		}
		j.pods = append(j.pods, p)
	}
	c.addJob(j)
}

// addHealthyWorkloads plans two services and two jobs that simply keep running.
func (c *cluster) addHealthyWorkloads(gpuNodes []*node) {
	c.addJob(c.schedule(job{
		kind:      deployment,
		namespace: "serving",
		name:      "chat-api",
		user:      "inference",
		replicas:  8,
		cpus:      16,
		gpus:      2,
		created:   c.ago(20 * day),
		runTime:   forever,
	}, gpuNodes))

	c.addJob(c.schedule(job{
		kind:      deployment,
		namespace: "serving",
		name:      "gateway",
		user:      "inference",
		replicas:  3,
		cpus:      4,
		created:   c.ago(20 * day),
		runTime:   forever,
	}, c.cpuNodes))

	c.addJob(c.schedule(job{
		kind:      pyTorchJob,
		namespace: "vision",
		name:      "segmenter-xl",
		user:      "perception",
		replicas:  4,
		cpus:      48,
		gpus:      4,
		created:   c.ago(9 * time.Hour),
		runTime:   forever,
	}, gpuNodes))

	c.addJob(c.schedule(job{
		kind:      batchJob,
		namespace: "research",
		name:      "embed-corpus",
		user:      "retrieval",
		replicas:  3,
		cpus:      8,
		gpus:      1,
		created:   c.ago(3 * time.Hour),
		runTime:   forever,
	}, gpuNodes[4:]))
}

// addUnschedulableJob plans a job that needs four whole GPU nodes, when none is free.
func (c *cluster) addUnschedulableJob() {
	c.addJob(c.schedule(job{
		kind:      pyTorchJob,
		namespace: "research",
		name:      "reward-model",
		user:      "alignment",
		replicas:  4,
		cpus:      96,
		gpus:      8,
		created:   c.ago(4 * time.Minute),
		runTime:   forever,
	}, c.gpuNodes))
}

func (c *cluster) addBadImageJob() {
	j := c.schedule(job{
		kind:      batchJob,
		namespace: "data",
		name:      "dedupe-crawl",
		user:      "pipelines",
		replicas:  1,
		cpus:      16,
		created:   c.ago(25 * time.Minute),
		runTime:   forever,
	}, c.cpuNodes)
	j.pods[0].badImage = true
	c.addJob(j)
}

func (c *cluster) addOutOfMemoryJob() {
	j := c.schedule(job{
		kind:      batchJob,
		namespace: "data",
		name:      "tokenize-books",
		user:      "pipelines",
		replicas:  1,
		cpus:      8,
		created:   c.ago(70 * time.Minute),
		runTime:   18 * time.Minute,
	}, c.cpuNodes)
	j.pods[0].crash = outOfMemory
	c.addJob(j)
}
