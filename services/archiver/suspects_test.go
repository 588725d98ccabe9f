package archiver_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// wantSuspects checks the repair list of January 2020. Each entry is a name, its incidents and its lost GPU-hours.
func (d directAPI) wantSuspects(t *testing.T, filters, want string) []api.Suspect {
	t.Helper()
	status, body := d.get(api.SuspectsPath + "?until=2020-01-30" + filters)
	if status != http.StatusOK {
		t.Fatalf("the list gave %d %s", status, body)
	}
	var list api.List[api.Suspect]
	must(t, json.Unmarshal([]byte(body), &list))

	var entries []string
	for _, suspect := range list.Items {
		entries = append(entries, fmt.Sprint(suspect.Name, " ", suspect.Incidents, " ", suspect.LostGPUHours))
	}
	if got := strings.Join(entries, ", "); got != want {
		t.Errorf("the list%s is %q, want %q", filters, got, want)
	}
	return list.Items
}

func causeOnNode(node string, code events.CauseCode, signature string, at time.Time) *events.Cause {
	return &events.Cause{
		Code: code, Fault: events.FaultInfrastructure, Signature: signature, Summary: "Why.", Node: node, At: at,
	}
}

// failureOnNode is the events of a task whose one pod held 8 GPUs for two hours, until its cause.
func failureOnNode(namespace, id string, cause *events.Cause) []events.Event {
	from := cause.At.Add(-2 * time.Hour)
	pod := gpuPod{task: id, uid: id + "-0", node: cause.Node, gpus: 8, from: from, until: cause.At}.failed()
	pod.Data.Cause = cause
	pod.Data.Pod.DeletedAt = cause.At
	task := failedTaskEvent(id, from, cause.At, cause)
	task.Time = cause.At
	task.Data.Task.FirstFailure = &events.Failure{UID: id + "-0"}

	pod.Data.Namespace, task.Data.Namespace = namespace, namespace
	return []events.Event{pod, task}
}

// troubledMonth has a node that is lost with two teams' tasks and is then replaced, one with two ECC
// errors, one under a Deployment, and one that is only drained and rebooted.
func troubledMonth() []events.Event {
	lost := causeOnNode("lost", events.CauseNodeLost, "", hour(100))
	cordoned := nodeEvent("lost", hour(101), lost)
	cordoned.Data.Node.Cordoned = true
	deleted := nodeEvent("lost", hour(102), lost)
	deleted.Data.Node.DeletedAt = hour(102)
	returned := nodeEvent("lost", hour(103), nil)
	returned.Data.Node.UID = "another"

	rebooting := causeOnNode("rebooted", events.CauseNodeLost, "", hour(50))
	rebooted := nodeEvent("rebooted", hour(50), rebooting)
	rebooted.Data.Node.Cordoned = true

	server := podEventOnNode("server", "server-0", "serving", events.StateFailed)
	server.Data.Task.LongRunning = true
	server.Data.Cause = causeOnNode("serving", events.CauseDeviceLost, "", hour(5))

	return slices.Concat(
		[]events.Event{server, rebooted, nodeEvent("rebooted", hour(51), nil), nodeEvent("lost", hour(100), lost)},
		failureOnNode("ml", "undrained", rebooting),
		failureOnNode("ml", "ours", lost),
		failureOnNode("secret", "theirs", lost),
		[]events.Event{cordoned, deleted, returned},
		failureOnNode("secret", "first", causeOnNode("ecc", events.CauseExitCode, "gpu_ecc", hour(200))),
		failureOnNode("secret", "second", causeOnNode("ecc", events.CauseExitCode, "gpu_ecc", hour(300))),
	)
}

const suspectsOfTroubledMonth = "ecc 2 32, lost 1 32, serving 1 0"

func TestTheRepairList(t *testing.T) {
	inOneBatchAndInMany(t, troubledMonth(), func(h *harness) {
		t, everyone := h.t, newDirectAPI(h.t, h.databaseURL)
		listed := everyone.wantSuspects(t, "", suspectsOfTroubledMonth)
		want := api.Suspect{
			Cluster: "prod", Name: "lost", State: "ready", Summary: "It was lost once.", Incidents: 1, LostGPUHours: 32,
			Score: 0.294, LastAt: hour(100), LastCause: "Why.",
		}
		if len(listed) > 1 && listed[1] != want {
			t.Errorf("got  %+v\nwant %+v", listed[1], want)
		}

		everyone.wantSuspects(t, "&limit=1", "ecc 2 32")
		everyone.wantSuspects(t, "&since=2020-01-11", "ecc 1 16")
		everyone.wantSuspects(t, "&cluster=other", "")
		everyone.wantSuspects(t, "&namespace=ml", "lost 1 16, serving 1 0")

		// A node's own trouble is everyone's to see, but what it did to others' tasks is not.
		everyone.withScope([]string{"ml"}).wantSuspects(t, "", "lost 1 16, serving 1 0")
		everyone.withScope([]string{"ml"}).wantSuspects(t, "&namespace=secret", "")
		everyone.withScope([]string{}).wantSuspects(t, "", "lost 1 0")
	})
}

func TestEvidenceIsFoundInAnOlderArchiveAndOutlivesItsPods(t *testing.T) {
	h := newHarness(t)
	interruption := interruptionBy(1, "root", events.CauseDeviceLost, hour(2))
	interruption.Cause.Node = "gpu"
	root := gpuPod{task: "train", uid: "root", node: "gpu", gpus: 8, from: hour(1), until: hour(2)}.failed()
	root.Data.Cause = interruption.Cause
	h.publish(troubledMonth()...)
	h.publish(root, interruptionEvent(events.TaskInterrupted, interruption))
	h.start()
	h.awaitArchived()
	const work = `SELECT node, namespace, sum(runs) FROM taskwire.node_work WHERE node <> 'gpu' AND day > '2020-01-01'
		GROUP BY 1, 2 ORDER BY 1, 2`
	workBefore := h.sql(work)

	// The migration leaves the tables like this.
	h.sql(`TRUNCATE taskwire.node_evidence, taskwire.node_work; INSERT INTO taskwire.evidence_backfill DEFAULT VALUES`)
	h.start().awaitReady()
	const want = suspectsOfTroubledMonth + ", gpu 1 8"
	newDirectAPI(t, h.databaseURL).wantSuspects(t, "", want)
	if got := h.sql(work); got != workBefore || got == "" {
		t.Errorf("the nodes' work is %q, want %q", got, workBefore)
	}

	// A task's event can still come when its pods have gone.
	if removed := h.prune(store.Cutoffs{Events: time.Now(), Pods: time.Now(), Tasks: hour(0)}); removed["pods"] == 0 {
		t.Fatalf("no pod was pruned: %v", removed)
	}
	h.publish(failureOnNode("secret", "second", causeOnNode("ecc", events.CauseExitCode, "gpu_ecc", hour(300)))[1])
	h.awaitArchived()
	newDirectAPI(t, h.databaseURL).wantSuspects(t, "", want)

	h.prune(store.Cutoffs{Events: time.Now(), Pods: time.Now(), Tasks: time.Now()})
	h.wantRows(`SELECT count(*) FROM taskwire.node_evidence`, "0")
	h.wantRows(`SELECT count(*) FROM taskwire.node_work`, "0")
}

func TestACorrectedCauseMovesItsEvidence(t *testing.T) {
	h := newHarness(t)
	h.start()
	everyone := newDirectAPI(t, h.databaseURL)
	h.publish(failureOnNode("ml", "train", causeOnNode("a", events.CauseExitCode, "gpu_ecc", hour(10)))...)
	h.awaitArchived()
	everyone.wantSuspects(t, "", "a 1 16")

	h.publish(failedTaskEvent("train", hour(8), hour(10), causeOnNode("b", events.CauseNodeLost, "", hour(10))))
	h.awaitArchived()
	everyone.wantSuspects(t, "", "b 1 16")

	h.publish(failedTaskEvent("train", hour(8), hour(10), causeOnNode("b", events.CauseOOMKilled, "", hour(10))))
	h.awaitArchived()
	everyone.wantSuspects(t, "", "")
}

// The costs are those that usage gives: two ranks of 8 GPUs lose all the time since their last start.
func TestAnInterruptionCostsWhatItsWholeGangLost(t *testing.T) {
	const eccError = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
	for _, policy := range []corev1.RestartPolicy{corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure} {
		w := newWatchedJob(policy, "")
		runAgain := w.restartInPlace
		if policy == corev1.RestartPolicyNever {
			runAgain = w.startPods
		}
		w.exitMessage = eccError
		w.at(3, 0).exit(exitError, 1)
		w.exitMessage = ""
		w.at(3, 0).exit(exitError, 0)
		runAgain(0, 1)
		w.at(8, 0).exit(exitOutOfMemory, 0, 1)
		runAgain(0, 1)

		t.Run(string(policy), func(t *testing.T) {
			inOneBatchAndInMany(t, w.eventsOfTheDay(), func(h *harness) {
				newDirectAPI(h.t, h.databaseURL).wantSuspects(h.t, "", "gpu-1 1 48")
			})
		})
	}
}

func TestPlainExitsAreWeighedAgainstANodesWorkAndItsAlert(t *testing.T) {
	h := newHarness(t)
	for i := range 20 {
		h.publish(nodeEvent(fmt.Sprint("n", i), hour(0), nil))
	}
	// Five tasks fail on each of two nodes. One of them has also run nearly all that succeeded.
	for i := range 5 {
		for _, node := range []string{"n1", "n2"} {
			exit := causeOnNode(node, events.CauseExitCode, "", hour(10*(i+1)))
			exit.Fault = events.FaultUser
			h.publish(failureOnNode("ml", fmt.Sprint(node, "-", i), exit)...)
		}
	}
	for i := range 80 {
		id := fmt.Sprint("fine-", i)
		pod := gpuPod{task: id, uid: id, node: "n2", from: second(0), until: second(0)}
		h.publish(pod.event(events.StateSucceeded), taskEvent(id, events.StateSucceeded))
	}
	h.start()
	h.awaitArchived()
	everyone := newDirectAPI(t, h.databaseURL)
	everyone.wantSuspects(t, "", "n1 5 80")

	alert := clusterWideAlertEvent("suspect", "Suspect.", events.AlertTask{Namespace: "ml"})
	alert.Data.Alert.Name, alert.Data.Alert.Rule, alert.Data.Alert.OpenedAt = "n2", "suspect-node", hour(40)
	h.publish(alert)
	h.awaitArchived()
	everyone.wantSuspects(t, "", "n1 5 80, n2 2 32")
	everyone.withScope([]string{"other"}).wantSuspects(t, "", "")
}
