package normalize

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/normalize/grouping"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/pkg/events"
)

const job = "batch/v1 Job j"

// conditions writes "Type" or "Type=False:Reason:message".
func conditions(list ...string) string {
	var out []string
	for _, each := range list {
		parts := append(strings.SplitN(each, ":", 3), "", "")
		kind, status, _ := strings.Cut(parts[0]+"=True", "=")
		status, _, _ = strings.Cut(status, "=")
		out = append(out, fmt.Sprintf("{type: %s, status: %q, reason: %q, message: %q, lastTransitionTime: T+20}", kind, status, parts[1], parts[2]))
	}
	return "status: {conditions: [" + strings.Join(out, ", ") + "]}"
}

func (s *scene) podOf(owner, name, patch string) *scene {
	s.t.Helper()
	return s.pod(name, "metadata: {"+ownedBy(owner)+"}").pod(name, patch)
}

func TestWhatAnOwnersStatusMeans(t *testing.T) {
	const (
		pytorch, mpi, train = "kubeflow.org/v1 PyTorchJob j", "kubeflow.org/v2beta1 MPIJob j", "trainer.kubeflow.org/v1alpha1 TrainJob j"
		volcano, ray        = "batch.volcano.sh/v1alpha1 Job j", "ray.io/v1 RayJob j"
		jobset, spark       = "jobset.x-k8s.io/v1alpha2 JobSet j", "sparkoperator.k8s.io/v1beta2 SparkApplication j"
		argo, kruise, app   = "argoproj.io/v1alpha1 Workflow j", "apps.kruise.io/v1alpha1 BroadcastJob j", "example.com/v1 AppService j"
		failed              = "failed unknown unknown"
	)
	phase := func(p string) string { return "status: {state: {phase: " + p + "}, conditions: [{status: " + p + "}]}" }
	sparkState := func(p string) string { return "status: {applicationState: {state: '" + p + "'}}" }
	for _, tc := range []struct{ owner, status, want string }{
		{job, conditions("Suspended=False:JobResumed", "FailureTarget:BackoffLimitExceeded"), "failed backoff_limit unknown"},
		{job, conditions("Failed:DeadlineExceeded"), "failed deadline_exceeded user"},
		{job, conditions("Failed:MaxFailedIndexesExceeded"), "failed backoff_limit unknown"},
		{job, conditions("Failed:PodFailurePolicy"), "failed backoff_limit unknown"},
		{job, conditions("SuccessCriteriaMet"), "succeeded"},
		{job, conditions("Failed=False"), "running"},
		{job, "spec: {suspend: true}", "suspended"},
		{pytorch, conditions("Created", "Restarting"), "running"},
		{pytorch, conditions("Created", "Running=False", "Succeeded"), "succeeded"}, // though its workers still run
		{pytorch, conditions("Created", "Failed:PyTorchJobFailed:1 Worker replica(s) failed."), failed},
		{pytorch, conditions("Created", "Suspended"), "suspended"},
		{mpi, conditions("Failed:MPIJobEvicted:1/8 workers are evicted"), "failed evicted unknown"},
		{mpi, conditions("Failed:BackoffLimitExceeded/Error"), "failed backoff_limit unknown"},
		{train, conditions("Complete"), "succeeded"},
		{train, "spec: {suspend: true}", "suspended"},
		{volcano, phase("Completed"), "succeeded"},
		{volcano, phase("Failed"), failed},
		{volcano, phase("Terminated"), "stopped"},
		{volcano, phase("Aborted"), "suspended"},
		{volcano, phase("Completing"), "running"},
		{volcano, phase("Restarting"), "running"},
		{ray, "status: {jobDeploymentStatus: Complete, jobStatus: SUCCEEDED}", "succeeded"},
		{ray, "status: {jobDeploymentStatus: Complete, jobStatus: STOPPED}", "stopped"},
		{ray, "status: {jobDeploymentStatus: Failed, jobStatus: RUNNING, reason: DeadlineExceeded}", "failed deadline_exceeded user"},
		{ray, "status: {jobDeploymentStatus: ValidationFailed}", failed},
		{ray, "status: {jobDeploymentStatus: Retrying, jobStatus: FAILED}", "running"},
		{ray, "status: {jobDeploymentStatus: Suspended}", "suspended"},
		{jobset, "status: {terminalState: Completed}", "succeeded"},
		{jobset, conditions("Failed:ReachedMaxRestarts"), "failed backoff_limit unknown"},
		{jobset, "status: {restarts: 1, replicatedJobsStatus: [{name: w, failed: 1}]}", "running"},
		{spark, sparkState("COMPLETED"), "succeeded"},
		{spark, sparkState("FAILED"), failed},
		{spark, sparkState("SUBMISSION_FAILED"), "running"},
		{spark, sparkState("FAILING"), "running"},
		{spark, sparkState(""), "running"},
		{argo, "status: {phase: Succeeded}", "succeeded"},
		{argo, "status: {phase: Error}", failed},
		{argo, `status: {phase: Failed, message: "Stopped with strategy 'Terminate'"}`, "stopped"},
		{argo, "spec: {suspend: true}, status: {phase: Running}", "suspended"},
		{kruise, "status: {phase: completed, failed: 0}", "succeeded"},
		{kruise, "status: {phase: completed, failed: 2}", failed},
		{kruise, "status: {phase: paused}", "suspended"},
		{kruise, "status: {phase: running, failed: 1}", "running"},
		{app, conditions("Ready=False"), "running"},
		{app, conditions("Failed"), failed},
		{app, conditions("Completed"), "succeeded"},
	} {
		t.Run(tc.owner+" "+tc.status, func(t *testing.T) {
			s := newScene(t).apply(tc.owner, "").podOf(tc.owner, "p", running).at(20).apply(tc.owner, tc.status).at(30)
			s.want(theTask, "j", tc.want)
			equal(t, s.notices, []string{})
		})
	}
}

func TestAJobFailsOnceAndKeepsItsFirstStart(t *testing.T) {
	s := newScene(t).apply(job, "").podOf(job, "a", running).apply(job, "spec: {suspend: true}").at(10).delete("v1 Pod a")
	s.at(15).apply(job, "spec: {suspend: false}, status: {startTime: T+15}")
	s.podOf(job, "b", strings.Replace(running, "T+1", "T+16", 1)).at(20).pod("b", failedAt(19))
	s.apply(job, conditions("FailureTarget:BackoffLimitExceeded")).apply(job, conditions("FailureTarget:BackoffLimitExceeded", "Failed:BackoffLimitExceeded"))
	s.wantVerbs(theTask, "j", "created running suspended running failed")
	equal(t, s.want(theTask, "j", "failed exit_code user").Task.StartedAt.Sub(t0), "1s")
}

func TestAJobsDeadlineOutranksThePodsThatItDeletes(t *testing.T) {
	s := newScene(t).apply(job, "").podOf(job, "p", running).at(20).apply(job, conditions("FailureTarget:DeadlineExceeded"))
	s.pod("p", "metadata: {deletionTimestamp: T+20}, status: {phase: Failed, "+exited("Error", 143, 21)+"}")
	s.want(thePod, "p", "stopped")
	s.want(theTask, "j", "failed deadline_exceeded user")
}

func TestAJobThatRestartsInPlaceKeepsTheCrashOfItsDeletedPod(t *testing.T) {
	s := newScene(t).apply(job, "").podOf(job, "p", "spec: {restartPolicy: OnFailure}, status: {phase: Running, "+exited("OOMKilled", 137, 5)+"}")
	s.at(20).pod("p", "metadata: {deletionTimestamp: T+20}").delete("v1 Pod p").apply(job, conditions("Failed:BackoffLimitExceeded"))
	s.want(theTask, "j", "failed oom_killed user")
}

func TestTheRootCauseGoesByTheContainersClocks(t *testing.T) {
	s := newScene(t).apply(job, "")
	for rank := range 4 {
		s.podOf(job, fmt.Sprint("r", rank), running)
	}
	s.at(20).pod("r0", failedAt(15)).apply(job, conditions("Failed:BackoffLimitExceeded"))
	s.pod("r1", failedAt(12)).pod("r2", "status: {phase: Failed, "+exited("OOMKilled", 137, 12)+"}").pod("r3", failedAt(16))
	equal(t, s.want(theTask, "j", "failed oom_killed user").Task.FirstFailure.Pod, "r2")
	s.wantVerbs(theTask, "j", "created running failed")
}

func TestTheNodeIsToBlameThoughItsPodsPeersFailedBeforeItWasMarked(t *testing.T) {
	s := newScene(t).apply("v1 Node n2", conditions("Ready")).apply(job, "").podOf(job, "peer", running)
	s.pod("victim", "metadata: {"+ownedBy(job)+"}, spec: {nodeName: n2}, "+running)
	s.at(110).pod("peer", failedAt(110)).apply(job, conditions("Failed:BackoffLimitExceeded")).pod("victim", "metadata: {deletionTimestamp: T+111}")
	s.want(theTask, "j", "failed exit_code user")
	s.at(145).apply("v1 Node n2", "status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: T+145}]}").at(155)
	d := s.want(theTask, "j", "failed node_lost infrastructure")
	equal(t, []any{d.Cause.Node, d.Task.Waits}, "[n2 []]")
}

func TestAFinishedOwnerCanRunAgain(t *testing.T) {
	const flow = "argoproj.io/v1alpha1 Workflow j"
	s := newScene(t).apply(flow, "status: {phase: Running}").podOf(flow, "a", failedAt(5)).apply(flow, "status: {phase: Failed}")
	s.at(60).podOf(flow, "b", running).apply(flow, "status: {phase: Running}").pod("b", succeededAt(70)).apply(flow, "status: {phase: Succeeded}")
	s.wantVerbs(theTask, "j", "created running failed created running succeeded")
	d := s.want(theTask, "j", "succeeded")
	equal(t, []any{d.Task.Attempt, *d.Task.Pods, d.Task.FirstFailure}, []any{2, events.PodCounts{Total: 1, Succeeded: 1}, nil})
}

func TestOwnersAreFollowedToTheTop(t *testing.T) {
	const train, set, spark = "trainer.kubeflow.org/v1alpha1 TrainJob top", "jobset.x-k8s.io/v1alpha2 JobSet set", "sparkoperator.k8s.io/v1beta2 SparkApplication pi"
	s := newScene(t).apply(train, "").apply(set, "metadata: {"+ownedBy(train)+"}").apply(job, "metadata: {"+ownedBy(set)+"}, spec: {completions: 4}")
	s.pod("p", "metadata: {labels: {jobset.sigs.k8s.io/job-index: '2', batch.kubernetes.io/job-completion-index: '3'}, "+ownedBy(job)+"}")
	d := s.last(thePod, "p")
	equal(t, []any{d.Task.Kind, *d.Pod.Rank, len(s.about(theTask, "j")), len(s.about(theTask, "set"))}, "[TrainJob 11 0 0]")

	s.apply(spark, "").podOf(spark, "driver", running).podOf("v1 Pod driver", "executor", failedAt(5))
	d = s.last(thePod, "executor")
	equal(t, []any{d.Task.Name, d.Cause.Retrying}, "[pi true]")
}

func TestReplicasLeaveOutATerminatingPod(t *testing.T) {
	const owner = "kubeflow.org/v1 PyTorchJob j"
	s := newScene(t).apply(owner, "spec: {pytorchReplicaSpecs: {Master: {}, Worker: {replicas: 3}}}")
	s.pod("a", "metadata: {labels: {training.kubeflow.org/replica-index: '2', training.kubeflow.org/replica-type: worker}, "+ownedBy(owner)+"}")
	s.podOf(owner, "b", "metadata: {deletionTimestamp: T+30}").at(2)
	r, a := s.last(theTask, "j").Task.Replicas, s.last(thePod, "a").Pod
	equal(t, []any{*r.Wanted, r.Current, *a.Rank, a.Role}, "[4 1 2 worker]")
}

func TestAnOwnerThatIsAmissLeavesItToThePodsWithOneNotice(t *testing.T) {
	const owner, other = "kubeflow.org/v1 PyTorchJob j", "example.com/v1 Other k"
	for name, prepare := range map[string]func(*scene){
		"no status":          func(s *scene) { s.apply(owner, "") },
		"a status of text":   func(s *scene) { s.apply(owner, "status: fine") },
		"conditions of maps": func(s *scene) { s.apply(owner, "status: {conditions: {Failed: true}}, spec: {pytorchReplicaSpecs: 7}") },
		"unheard-of words":   func(s *scene) { s.apply(owner, conditions("Exploded")) },
		"a cycle": func(s *scene) {
			s.apply(owner, "metadata: {"+ownedBy(other)+"}").apply(other, "metadata: {"+ownedBy(owner)+"}")
		},
		"gone under its pod": func(s *scene) {
			s.apply(owner, conditions("Running")).podOf(owner, "p", running)
			s.take(s.live.MarkGone(s.live.Find(func(k KnownObject) bool { return k.UID == "j" })[0], s.now))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			prepare(s)
			s.podOf(owner, "p", running).at(10).pod("p", failedAt(9)).at(41).want(theTask, "j", "failed exit_code user")
			equal(t, len(s.notices), 1)
		})
	}
}

func TestAnUnknownKindIsATaskOnlyOnceItHasPods(t *testing.T) {
	const app = "example.com/v1 AppService j"
	s := newScene(t).apply(app, conditions("Ready")).apply("v1 ConfigMap c", "")
	equal(t, len(s.all), 0)
	s.podOf(app, "p", failedAt(5)).at(5).podOf(app, "q", running).at(100)
	equal(t, s.want(theTask, "j", "running").Task.LongRunning, true)
	s.delete(app).delete("v1 Pod q").wantVerbs(theTask, "j", "created running stopped deleted")
}

func TestUsersCanAddAKind(t *testing.T) {
	const owner = "example.com/v1 Sweep j"
	s := newScene(t, func(c *Config) {
		c.Workloads = yamlfile.Must[workloads.Entry]("[{kinds: [Sweep.example.com], states: [{is: failed, when: {status.stage: ^Dead$}}], message: status.why}]")
	})
	s.apply(owner, "status: {stage: Dead, why: no trials}").at(10)
	equal(t, s.want(theTask, "j", "failed unknown unknown").Cause.Summary, "The Sweep failed: no trials.")
}

func TestTheExampleSettingsGroupBarePods(t *testing.T) {
	var file struct{ Groups yaml.Node }
	text, err := os.ReadFile("../../examples/settings/bare-pods.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &file)
	}
	groups, refused := yamlfile.Decode[grouping.Rule](&file.Groups)
	if err != nil || refused != nil {
		t.Fatal(err, refused)
	}
	s := newScene(t, func(c *Config) { c.Groups = groups })
	const marks = "metadata: {labels: {compute_node: 'true', type: training}}, "
	s.pod("li-na-4711-0", marks+running).pod("li-na-4711-1", marks+running).pod("li-na-4711-2", running)
	s.at(10).pod("li-na-4711-0", succeededAt(9)).at(500)
	d := s.want(theTask, "4711", "running")
	equal(t, []any{d.Task.ExternalID, d.Task.User, d.Task.Type, d.Task.Pods.Total, *s.last(thePod, "li-na-4711-1").Pod.Rank}, "[4711 li-na training 2 1]")
	equal(t, s.last(thePod, "li-na-4711-2").Task.Kind, "Pod")

	s.pod("li-na-4711-1", failedAt(500)).at(529).want(theTask, "4711", "running exit_code user")
	s.at(530).want(theTask, "4711", "failed exit_code user")
	s.at(600).pod("li-na-4711-3", marks+running)
	equal(t, s.want(theTask, "4711", "running").Task.Attempt, 2)
}

func TestOnlyChosenLabelsAndAnnotationsAreCarried(t *testing.T) {
	s := newScene(t, func(c *Config) {
		c.Labels, c.Annotations, c.UserKeys = regexp.MustCompile("^team$"), regexp.MustCompile(".*"), []string{"team"}
	})
	s.apply("v1 Namespace ml", "metadata: {annotations: {taskwire.io/route: ml, taskwire.io/owner: ops}}")
	s.apply(job, "metadata: {labels: {team: a, other: b}, annotations: {taskwire.io/owner: ana, kubectl.kubernetes.io/last-applied-configuration: s3cret}}")
	s.podOf(job, "p", "spec: {containers: [{name: main, env: [{name: KEY, value: s3cret}], command: [s3cret]}]}")
	task := s.last(thePod, "p").Task
	equal(t, []any{task.User, task.Labels, task.Annotations}, "[a map[team:a] map[taskwire.io/owner:ana taskwire.io/route:ml]]")
	if body, _ := json.Marshal(s.all); strings.Contains(string(body), "s3cret") {
		t.Errorf("%s", body)
	}
}

func TestDuplicateRuns(t *testing.T) {
	for _, kinds := range [][3]string{
		{"batch/v1 CronJob c", "batch/v1 Job j", "batch.kubernetes.io/cronjob-scheduled-timestamp"},
		{"apps.kruise.io/v1alpha1 AdvancedCronJob c", "apps.kruise.io/v1alpha1 BroadcastJob j", "apps.kruise.io/scheduled-at"},
	} {
		s := newScene(t)
		runs := func(uid, owner string, scheduled int) int {
			s.apply(kinds[1], fmt.Sprintf("metadata: {uid: %s, annotations: {%s: T+%d}, %s}", uid, kinds[2], scheduled, owner)).delete(kinds[1])
			d := s.last(theTask, "j")
			if d.Task.ID != uid || (d.Cause != nil) != (d.Task.Duplicate != nil) {
				t.Errorf("%+v", d)
			}
			return ptr.Deref(d.Task.Duplicate, events.Duplicate{Runs: 1}).Runs
		}
		parent := ownedBy(kinds[0])
		equal(t, []int{runs("a", parent, 0), runs("b", parent, 0), runs("c1", parent, 0)}, "[1 2 3]")
		if cause := s.last(theTask, "j").Cause; cause.Code != events.CauseDuplicateRun || !strings.Contains(cause.Summary, "3 times") || !strings.Contains(cause.Advice, "shorter than the job's TTL") {
			t.Errorf("%+v", cause)
		}
		equal(t, []int{runs("next-day", parent, 86400), runs("by-hand", "", 0), runs("again", "", 0)}, "[1 1 1]")
	}
}

func TestKueue(t *testing.T) {
	const workload = "kueue.x-k8s.io/v1beta2 Workload w"
	s := newScene(t).apply(job, "spec: {suspend: true}").apply(workload, "metadata: {"+ownedBy(job)+"}")
	s.want(theTask, "j", "suspended")
	s.at(20).apply(workload, conditions("QuotaReserved=False:Pending:couldn't assign flavors to pod set main: insufficient unused quota for nvidia.com/gpu in flavor a100, 4 more needed"))
	equal(t, s.want(theTask, "j", "suspended unschedulable unknown").Cause.Reasons[0].Code, "quota")
	s.event("e", "w", "reason: Pending, involvedObject: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload}")
	equal(t, s.last(events.KindEvent, "e").Task.Name, "j")

	s.at(80).apply(workload, conditions("QuotaReserved")).apply(job, "spec: {suspend: false}").podOf(job, "p", running)
	waits, _ := json.Marshal(s.want(theTask, "j", "running").Task.Waits)
	equal(t, string(waits), `[{"for":"suspended","seconds":20},{"for":"quota","resource":"nvidia.com/gpu","seconds":60}]`)
	s.apply(workload, conditions("QuotaReserved=False", "Evicted:Preempted:Preempted to accommodate a workload")).apply(job, "spec: {suspend: true}").delete("v1 Pod p")
	s.want(theTask, "j", "suspended preempted infrastructure")

	s.pod("plain", running).pod("plain", "metadata: {deletionTimestamp: T+90}, "+conditions("TerminationTarget:StoppedByKueue:Preempted to accommodate a workload")).delete("v1 Pod plain")
	s.want(thePod, "plain", "failed preempted infrastructure")
}

func TestVolcano(t *testing.T) {
	const owner, group = "batch.volcano.sh/v1alpha1 Job j", "scheduling.volcano.sh/v1beta1 PodGroup g"
	waits := func(reason, message string) string {
		return "spec: {nodeName: null}, " + conditions("PodScheduled=False:"+reason+":"+message)
	}
	reason := func(s *scene, name string) string {
		return s.want(theTask, name, "pending unschedulable unknown").Cause.Reasons[0].Code
	}

	s := newScene(t).apply(owner, "status: {state: {phase: Pending}}")
	s.apply(group, "metadata: {"+ownedBy(owner)+"}, "+conditions("Unschedulable:NotEnoughResources:0/0 tasks in gang unschedulable: pod group is not ready, 2 minAvailable"))
	equal(t, reason(s, "j"), "gang")
	s.event("e", "g", "type: Normal, reason: Unschedulable, message: 'queue resource quota insufficient: insufficient cpu', involvedObject: {apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup}")
	equal(t, reason(s, "j"), "quota")

	s.apply(group, "status: {phase: Inqueue}")
	s.pod("a", "metadata: {"+ownedBy(owner)+"}, "+waits("Schedulable", "Pod ml/a can possibly be assigned to n1, once minAvailable is satisfied"))
	s.pod("b", "metadata: {"+ownedBy(owner)+"}, "+waits("Unschedulable", "0/4 nodes are unavailable: 4 Insufficient cpu."))
	equal(t, reason(s, "j"), "insufficient")

	// A group that a person made has no owner; its pods name it.
	s.apply(group+"2", conditions("Unschedulable::resource in cluster is overused"))
	s.pod("bare", "metadata: {annotations: {scheduling.k8s.io/group-name: g2}}, spec: {nodeName: null}")
	equal(t, reason(s, "bare"), "quota")
}

func TestAVGPUSchedulersDetailComesFromItsEvents(t *testing.T) {
	s := newScene(t).pod("p", "spec: {nodeName: null, schedulerName: hami-scheduler}, "+conditions("PodScheduled=False:Unschedulable:0/2 nodes are available: 2 NodeUnfitPod."))
	s.event("e", "p", "reason: FilteringFailed, message: '2 nodes CardInsufficientMemory(node-a,node-b)'")
	equal(t, s.last(thePod, "p").Cause.Summary, "None of the 2 nodes fits: CardInsufficientMemory on 2 nodes, NodeUnfitPod on 2 nodes.")
}

func TestAPodThatWasReplacedAsAMatterOfCourseIsNotTheRootCause(t *testing.T) {
	const spark, oom = "sparkoperator.k8s.io/v1beta2 SparkApplication j", "OOMKilled"
	dies := "status: {phase: Failed, " + exited(oom, 137, 900) + "}"
	const failed = "status: {applicationState: {state: FAILED}}"
	live := newScene(t).apply(spark, "").podOf(spark, "driver", running).podOf(spark, "a", failedAt(60)).at(61).podOf(spark, "b", running)
	live.at(905).pod("driver", dies).pod("b", failedAt(902)).apply(spark, failed)
	listed := newScene(t).at(905).apply(spark, failed)
	for _, pod := range [][3]string{{"driver", "T+0", dies}, {"a", "T+0", failedAt(60)}, {"b", "T+61", running}} {
		listed.pod(pod[0], "metadata: {creationTimestamp: "+pod[1]+", "+ownedBy(spark)+"}, "+pod[2])
	}
	live.want(theTask, "j", "failed oom_killed user")
	listed.want(theTask, "j", "failed oom_killed user")
}

func TestALogInAnOwnersMessageIsMaskedAndRead(t *testing.T) {
	s := newScene(t).apply("ray.io/v1 RayJob j", `status: {jobDeploymentStatus: Failed, message: "Last logs:\npassword=hunter2\nRuntimeError: CUDA out of memory"}`).at(10)
	cause := s.want(theTask, "j", "failed unknown user").Cause
	equal(t, []any{cause.Summary, strings.Contains(cause.Message, "hunter2")}, "[The RayJob failed: CUDA ran out of memory. false]")
}

func TestAnOwnerThatPausesOnAFailureSaysWhich(t *testing.T) {
	const owner = "apps.kruise.io/v1alpha1 BroadcastJob j"
	newScene(t).apply(owner, "status: {phase: paused}").podOf(owner, "p", failedAt(5)).want(theTask, "j", "suspended exit_code user")
}

func TestOneListThatGivesTwoReasonsIsOneWait(t *testing.T) {
	s := newScene(t).at(900).apply(job, "spec: {suspend: true}, "+conditions("Suspended"))
	s.apply("kueue.x-k8s.io/v1beta2 Workload w", "metadata: {"+ownedBy(job)+"}, "+conditions("Evicted:Preempted"))
	equal(t, s.last(theTask, "j").Task.Waits, []events.Wait{{For: "preempted", Since: t0.Add(20 * time.Second)}})
}

func TestATaskRunsOnceAPodHasStartedThoughItWasNotSeenToRun(t *testing.T) {
	for _, firstSight := range []string{"metadata: {deletionTimestamp: T+40, deletionGracePeriodSeconds: 30}, " + running, succeededAt(9)} {
		s := newScene(t).apply(job, "").podOf(job, "a", firstSight)
		equal(t, s.want(events.KindTask, "j", "running").Task.StartedAt, t0.Add(time.Second))
	}
}

func TestAnEarlierAttemptsPodDoesNotStartTheNext(t *testing.T) {
	s := newScene(t).podOf(job, "a", failedAt(9)).apply(job, conditions("Failed")).apply(job, conditions("Failed=False"))
	s.at(30).delete("v1 Pod a").at(40)
	equal(t, s.want(events.KindTask, "j", "pending").Task.StartedAt, time.Time{})
}
