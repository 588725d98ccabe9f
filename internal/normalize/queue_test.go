package normalize

// These tests are about why a task waits under Kueue, Volcano and other schedulers.

import (
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// jobWorkload is the Kueue Workload that queues the Job.
const jobWorkload = "kueue.x-k8s.io/v1beta2 Workload w"

func TestKueueExplainsAWaitForQuotaAndAPreemption(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(job, suspended)
	c.apply(jobWorkload, ownedBy(job))
	c.wantTask("j", "suspended")

	c.advanceTo(20)
	c.apply(jobWorkload, conditions("QuotaReserved=False:Pending:couldn't assign flavors to pod set main: "+
		"insufficient unused quota for nvidia.com/gpu in flavor a100, 4 more needed"))
	equal(t, c.wantTask("j", "suspended unschedulable unknown").Cause.Reasons[0].Code, "quota")

	// An Event about the Workload belongs to the Job's task.
	c.applyEvent("e", "w", "reason: Pending, involvedObject: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload}")
	equal(t, c.latest(events.KindEvent, "e").Task.Name, "j")

	// Kueue admits the Job.
	c.advanceTo(80)
	c.apply(jobWorkload, conditions("QuotaReserved"))
	c.apply(job, resumed)
	c.applyPodOf(job, "p", running)
	waits := toJSON(t, c.wantTask("j", "running").Task.Waits)
	equal(t, string(waits),
		`[{"for":"suspended","seconds":20},{"for":"quota","resource":"nvidia.com/gpu","seconds":60}]`)

	// It preempts a Job by suspending it.
	c.apply(jobWorkload, conditions("QuotaReserved=False", "Evicted:Preempted:Preempted to accommodate a workload"))
	c.apply(job, suspended)
	c.deletePod("p")
	c.wantTask("j", "suspended preempted infrastructure")

	// It preempts a plain pod by deleting it.
	c.applyPod("plain", running)
	c.applyPod("plain", "metadata: {deletionTimestamp: T+90}",
		conditions("TerminationTarget:StoppedByKueue:Preempted to accommodate a workload"))
	c.deletePod("plain")
	c.wantPod("plain", "failed preempted infrastructure")
}

func TestOneListThatGivesTwoReasonsIsOneWait(t *testing.T) {
	c := newFakeCluster(t)
	c.advanceTo(900)
	c.apply(job, createdAtStart, suspended, conditions("Suspended"))
	c.apply(jobWorkload, createdAtStart, ownedBy(job), conditions("Evicted:Preempted"))
	equal(t, c.latest(events.KindTask, "j").Task.Waits, []events.Wait{{For: "preempted", Since: atSecond(20)}})
}

func TestVolcanoExplainsAWaitForAGangForQuotaAndForResources(t *testing.T) {
	const (
		podGroup        = "scheduling.volcano.sh/v1beta1 PodGroup g"
		unownedPodGroup = "scheduling.volcano.sh/v1beta1 PodGroup g2"
	)
	c := newFakeCluster(t)
	wantReason := func(task, want string) {
		t.Helper()
		equal(t, c.wantTask(task, "pending unschedulable unknown").Cause.Reasons[0].Code, want)
	}

	c.apply(volcanoJob, "status: {state: {phase: Pending}}")
	c.apply(podGroup, ownedBy(volcanoJob), conditions(
		"Unschedulable:NotEnoughResources:0/0 tasks in gang unschedulable: pod group is not ready, 2 minAvailable"))
	wantReason("j", "gang")

	// Only an Event says that the queue is full.
	c.applyEvent("e", "g", `
		type: Normal, reason: Unschedulable, message: 'queue resource quota insufficient: insufficient cpu',
		involvedObject: {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup}`)
	wantReason("j", "quota")

	// Once the group is admitted, the pod that does not fit explains the one that waits for it.
	c.apply(podGroup, "status: {phase: Inqueue}")
	c.applyPod("a", ownedBy(volcanoJob), unscheduled, conditions(
		"PodScheduled=False:Schedulable:Pod ml/a can possibly be assigned to n1, once minAvailable is satisfied"))
	c.applyPod("b", ownedBy(volcanoJob), unscheduled, conditions(
		"PodScheduled=False:Unschedulable:0/4 nodes are unavailable: 4 Insufficient cpu."))
	wantReason("j", "insufficient")

	// A group that a person made has no owner. Its pods name it in an annotation.
	c.apply(unownedPodGroup, conditions("Unschedulable::resource in cluster is overused"))
	c.applyPod("bare", "metadata: {annotations: {scheduling.k8s.io/group-name: g2}}", unscheduled)
	wantReason("bare", "quota")
}

func TestAVGPUSchedulersDetailComesFromItsEvents(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", unscheduled, "spec: {schedulerName: hami-scheduler}",
		conditions("PodScheduled=False:Unschedulable:0/2 nodes are available: 2 NodeUnfitPod."))
	c.applyEvent("e", "p", "reason: FilteringFailed, message: '2 nodes CardInsufficientMemory(node-a,node-b)'")

	equal(t, c.latest(events.KindPod, "p").Cause.Summary,
		"None of the 2 nodes fits: CardInsufficientMemory on 2 nodes, NodeUnfitPod on 2 nodes.")
}

func TestReservedQuotaIsNotAdmissionWhileACheckIsPending(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(job, suspended)
	c.apply(jobWorkload, ownedBy(job), conditions("QuotaReserved"), `status: {admissionChecks: [
		{name: budget, state: Ready}, {name: provision, state: Pending, message: 'Waiting for capacity.'}]}`)

	cause := c.wantTask("j", "suspended unschedulable unknown").Cause
	equal(t, cause.Summary, "Waiting for an admission check: provision (Waiting for capacity).")
	equal(t, cause.Reasons[0].Code, "admission_check")

	c.apply(jobWorkload, conditions("QuotaReserved", "Admitted"))
	c.wantTask("j", "suspended")
}

func TestYuniKornsEventsSayWhenAPodWaitsForItsQueue(t *testing.T) {
	const informational = "type: Normal, reason: Informational, message: "
	c := newFakeCluster(t)
	c.applyPod("p", unscheduled)
	c.applyEvent("full", "p", informational+`"Request 'p' does not fit in queue 'root.a'"`)
	equal(t, c.wantPod("p", "unschedulable unschedulable unknown").Cause.Reasons[0].Code, "quota")

	// The wait outlasts the Event.
	c.advanceTo(2 * 3600)
	c.applyPod("p", "metadata: {labels: {touched: 'yes'}}")
	c.wantPod("p", "unschedulable unschedulable unknown")

	c.applyEvent("free", "p", informational+`"Request 'p' has become schedulable in queue 'root.a'"`)
	c.wantPod("p", "pending")
}

func TestAMissingClaimTemplateIsTheUsersFault(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", unscheduled)
	c.applyEvent("e", "p", `reason: FailedResourceClaimCreation,
		message: 'PodResourceClaim gpu: resourceclaimtemplate.resource.k8s.io "one-gpu" not found'`)
	equal(t, c.wantPod("p", "unschedulable unschedulable user").Cause.Reasons[0].Code, "device")
}

func TestATaskWithTwoQueueObjectsWaitsUntilNeitherHoldsItBack(t *testing.T) {
	const (
		gangGroup  = "scheduling.volcano.sh/v1beta1 PodGroup a"
		quotaGroup = "scheduling.volcano.sh/v1beta1 PodGroup b"
	)
	releases := map[string]func(c *fakeCluster, group string){
		"deleted":  (*fakeCluster).delete,
		"admitted": func(c *fakeCluster, group string) { c.apply(group, "status: {phase: Running}") },
	}
	for name, release := range releases {
		t.Run(name, func(t *testing.T) {
			c := newFakeCluster(t)
			c.advanceTo(20)
			c.apply(volcanoJob, "status: {state: {phase: Pending}}")
			c.apply(gangGroup, ownedBy(volcanoJob), conditions("Unschedulable::pod group is not ready, 2 minAvailable"))
			c.apply(quotaGroup, ownedBy(volcanoJob), conditions("Unschedulable::resource in cluster is overused"))

			release(c, quotaGroup)
			wantContains(t, string(toJSON(t, c.wantTask("j", "pending unschedulable unknown").Cause)), `"code":"gang"`)
			release(c, gangGroup)
			c.wantTask("j", "pending")
		})
	}
}
