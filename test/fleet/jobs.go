package fleet

import (
	"fmt"
	"slices"
	"time"
)

const (
	namespaceCount = 8
	userCount      = 40
	maxRetries     = 3

	// meanRunTime is how long a job needs, and meanNodesPerJob how many nodes, both roughly.
	meanRunTime     = 16 * time.Hour
	meanNodesPerJob = 6

	// restartTime is how long after the last of its pods has ended a job is started again.
	restartTime = time.Minute
	// jobTTL is how long a job is kept after its end.
	jobTTL = 10 * time.Minute
)

// gangSizes are the sizes of jobs, in pods. A pod of a gang takes a whole node.
var gangSizes = []int{1, 1, 1, 1, 2, 2, 4, 4, 4, 8, 8, 16, 32}

type job struct {
	name      string
	user      int
	size      int
	gpus      int
	createdAt time.Time
	// retriesLeft is how often the whole gang may still be started again. It is 0 for most jobs.
	retriesLeft int
	mayRetry    bool
	// logsAreLost says that its logs cannot be read, so its victims look like any failure.
	logsAreLost bool
	// bug, if set, ends each of its runs early.
	bug *bug

	// nodes and pods are by rank.
	nodes     []*node
	pods      []*pod
	runs      int
	isRunning bool
	logReads  int
}

func (j *job) namespace() string { return fmt.Sprint("team-", j.user%namespaceCount) }

// submitJobs offers a little more work than the cluster can take, for ever.
func (w *world) submitJobs() {
	j := w.newJob(min(pick(w, gangSizes), len(w.nodes)/5))
	if w.oneIn(buggyJobOdds) {
		j.bug = w.newBug(j)
	}
	w.submit(j)
	w.after(w.roughly(meanRunTime*meanNodesPerJob/time.Duration(2*len(w.nodes))), w.submitJobs)
}

func (w *world) newJob(size int) *job {
	j := &job{
		user:        w.random.IntN(userCount),
		size:        size,
		gpus:        gpusPerNode,
		mayRetry:    w.oneIn(3),
		logsAreLost: w.oneIn(10),
	}
	if size == 1 {
		j.gpus = pick(w, []int{1, 2, 4, 8})
	}
	return j
}

// submit starts a job, or drops it if there is no room.
func (w *world) submit(j *job) {
	if !w.place(j) {
		return
	}
	w.jobCount++
	j.name = fmt.Sprint("train-", w.jobCount)
	j.createdAt = w.now
	if j.mayRetry {
		j.retriesLeft = maxRetries
	}
	w.show(j.object())
	w.startRun(j)
}

// place gives a job the first nodes that have room, in the order of their names. So small jobs
// crowd on a few nodes, and a job that is run again tends to get the same ranks on the same nodes.
func (w *world) place(j *job) bool {
	var nodes []*node
	for _, n := range w.nodes {
		if len(nodes) < j.size && n.freeGPUs() >= j.gpus {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) < j.size {
		return false
	}
	j.nodes = nodes
	for _, n := range nodes {
		n.jobs = append(n.jobs, j)
	}
	return true
}

func (j *job) leaveNodes() {
	for _, n := range j.nodes {
		n.jobs = slices.DeleteFunc(n.jobs, func(other *job) bool { return other == j })
	}
	j.nodes = nil
}

func (w *world) startRun(j *job) {
	j.runs++
	j.isRunning = true
	j.logReads = 0
	j.pods = nil
	for rank := range j.size {
		j.pods = append(j.pods, w.startPod(j, rank))
	}

	runTime, end := w.roughly(meanRunTime), w.succeed
	if j.bug != nil {
		runTime, end = w.roughly(j.bug.strikesAfter), w.hitBug
	}
	run := j.runs
	w.after(runTime, func() {
		if j.isRunning && j.runs == run {
			end(j)
		}
	})
}

func (w *world) succeed(j *job) {
	j.isRunning = false
	for _, p := range j.pods {
		w.end(p, success)
	}
	w.finish(j, true)
}

// fail ends a run because of one pod. Its peers follow as its victims.
func (w *world) fail(culprit *pod, how failure) {
	j := culprit.job
	j.isRunning = false
	for _, p := range j.pods {
		if p != culprit {
			w.after(how.peersAfter+w.upTo(peersSpread), func() { w.endAsPeer(p, how) })
		}
	}
	w.after(how.culpritAfter, func() { w.end(culprit, how.culprit) })
	w.after(max(how.culpritAfter, how.peersAfter+peersSpread)+time.Second, func() { w.retryOrGiveUp(j) })
}

// endAsPeer ends a pod whose gang has failed, unless its own node has been lost too.
func (w *world) endAsPeer(p *pod, how failure) {
	if p.job.nodes[p.rank].isAway && how.culprit == lostWithNode.culprit {
		w.after(how.culpritAfter-how.peersAfter-peersSpread, func() { w.end(p, how.culprit) })
		return
	}
	w.end(p, how.peers)
}

func (w *world) retryOrGiveUp(j *job) {
	if j.retriesLeft == 0 {
		w.finish(j, false)
		return
	}
	j.retriesLeft--
	w.after(restartTime, func() {
		j.leaveNodes()
		w.deletePods(j)
		w.restart(j)
	})
}

func (w *world) restart(j *job) {
	if w.place(j) {
		w.startRun(j)
		return
	}
	w.after(restartTime, func() { w.restart(j) })
}

func (w *world) finish(j *job, succeeded bool) {
	j.leaveNodes()
	ended := j.endedObject(succeeded, w.timestamp())
	w.show(ended.DeepCopy())
	w.after(jobTTL, func() {
		w.showDeleted(ended)
		w.deletePods(j)
	})

	// Users try again before they have found their bug.
	if !succeeded && j.bug != nil && w.oneIn(2) {
		again := &job{user: j.user, size: j.size, gpus: j.gpus, logsAreLost: j.logsAreLost, bug: j.bug}
		w.after(w.roughly(2*time.Minute), func() { w.submit(again) })
	}
}
