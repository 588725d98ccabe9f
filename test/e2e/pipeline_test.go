package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// The archive's row for the Job "train" once it has been deleted, and the query that selects it.
const (
	deletedJobRow   = "Job failed oom_killed user 1"
	deletedJobQuery = `
		select concat_ws(' ', kind, state, cause_code, cause_fault, pods)
		from taskwire.tasks
		where name = 'train' and deleted_at is not null`
)

func TestThreeServicesOnARealControlPlane(t *testing.T) {
	t.Parallel()
	p := startPipeline(t)

	// A message that is not an event must not hold up those behind it.
	noError(t, connectNATS(t, p.natsURL).Publish("taskwire.default.ml.pod.failed", []byte("not JSON")))

	pod := p.aJobRunsOutOfMemory(t)
	p.theRecordsOutliveTheJob(t, pod)
	p.aJobWaitsForAGPU(t)

	// The webhook is called in order, so every call about the first Job has been made by now.
	if calls := p.webhook.find(anyType, "ml/train"); len(calls) != 1 {
		t.Errorf("%d webhook calls for one failure", len(calls))
	}
	for _, reader := range []service{p.archiver, p.notifier} {
		if metrics := reader.metrics(); !strings.Contains(metrics, "_set_aside_total 1\n") {
			t.Errorf("the unreadable message was not counted:\n%s", metrics)
		}
	}

	p.anEmptyDatabaseIsFilledFromTheStream(t)
	p.theServicesStopCleanly(t)
}

// pipeline is the three services, on a cluster with a scheduler and controllers. Its methods are the steps of the
// test above, and each relies on those before it.
type pipeline struct {
	cluster  testCluster
	natsURL  string
	database string

	watcher  service
	archiver service
	notifier service

	stream  *inbox
	webhook *inbox
}

func startPipeline(t *testing.T) *pipeline {
	p := &pipeline{
		cluster:  startCluster(t),
		natsURL:  testenv.NATS(t).URL(),
		database: testenv.Postgres(t),
	}
	p.cluster.AddNode(t, "node-1", nil)

	// The notifier has to try three times to deliver its first alert.
	webhook, webhookURL := startWebhook(t, http.StatusInternalServerError, http.StatusTooManyRequests)
	p.webhook = webhook

	p.watcher = p.cluster.startWatcher(t, p.natsURL)
	p.archiver = start(t, "archiver", "--nats-url", p.natsURL, "--database-url", p.database)
	p.notifier = start(t, "notifier", "--nats-url", p.natsURL, "--webhook-url", webhookURL, "--scheduling-grace", "1s")
	p.stream = subscribe(t, p.natsURL)
	return p
}

func (p *pipeline) aJobRunsOutOfMemory(t *testing.T) (pod string) {
	p.cluster.createJob(t, "train", resourceList("memory", "64Mi"))
	pod = p.cluster.WaitPods(t, "ml", "job-name=train", 1)[0].Name
	p.cluster.RunPod(t, "ml", pod)
	p.cluster.EndPod(t, "ml", pod, "OOMKilled", 137)

	for _, eventType := range []events.Type{events.PodFailed, events.TaskFailed} {
		data := p.stream.await(t, eventType, "ml/train").Data
		if cause := data.Cause; cause.Code != events.CauseOOMKilled || cause.Pod != pod || cause.Node != "node-1" {
			t.Errorf("%s has the cause %+v", eventType, cause)
		}
		if data.Task.Kind != "Job" || data.Initial {
			t.Errorf("%s: %+v", eventType, data)
		}
	}

	const wantTitle = "Job ml/train: Container trainer ran out of memory (limit 64Mi)."
	alert := p.webhook.await(t, events.AlertOpened, "ml/train").Data.Alert
	if alert.Title != wantTitle {
		t.Errorf("the alert's title is %q, want %q", alert.Title, wantTitle)
	}
	return pod
}

func (p *pipeline) theRecordsOutliveTheJob(t *testing.T, pod string) {
	const deletedPodQuery = `
		select concat_ws(' ', name, state, exit_code, node)
		from taskwire.pods
		where deleted_at is not null`

	p.cluster.deleteJob(t, "train")
	awaitRow(t, p.database, deletedJobQuery, deletedJobRow)
	awaitRow(t, p.database, deletedPodQuery, pod+" failed 137 node-1")

	listed := runCommand(t, "tasks", "--server", p.archiver.address, "-n", "ml")
	if !strings.Contains(listed, "oom_killed: Container trainer ran out of memory") {
		t.Errorf("taskwire tasks printed:\n%s", listed)
	}
}

func (p *pipeline) aJobWaitsForAGPU(t *testing.T) {
	const gpu = "nvidia.com/gpu"

	// The only node has no GPU.
	p.cluster.createJob(t, "gpu", resourceList(gpu, "1"))
	opened := p.webhook.await(t, events.AlertOpened, "ml/gpu").Data
	cause := opened.Cause
	onlyLacksGPU := len(cause.Reasons) == 1 && cause.Reasons[0].Resource == gpu
	if cause.Code != events.CauseUnschedulable || !onlyLacksGPU || *cause.TotalNodes != 1 {
		t.Errorf("the alert has the cause %+v", cause)
	}
	warning := p.stream.await(t, events.EventWarning, "ml/gpu").Data
	if warning.Event.Reason != "FailedScheduling" || warning.Task.Name != "gpu" {
		t.Errorf("the scheduler's warning: %+v", warning)
	}

	// A node with GPUs joins, and the same alert is resolved.
	p.cluster.AddNode(t, "gpu-1", resourceList(gpu, "8"))
	resolved := p.webhook.await(t, events.AlertResolved, "ml/gpu").Data.Alert
	if resolved.ID != opened.Alert.ID || resolved.Resolution != events.ResolutionRecovered {
		t.Errorf("the resolved alert: %+v", resolved)
	}
}

func (p *pipeline) anEmptyDatabaseIsFilledFromTheStream(t *testing.T) {
	database := testenv.Postgres(t)
	start(t, "archiver", "--nats-url", p.natsURL, "--database-url", database)
	awaitRow(t, database, deletedJobQuery, deletedJobRow)
}

func (p *pipeline) theServicesStopCleanly(t *testing.T) {
	// The secret is in the pods' environment and in the webhook's URL.
	published := must(json.Marshal(p.stream.find(anyType, anySubject)))(t)
	if strings.Contains(string(published), secret) {
		t.Error("a secret is in an event")
	}

	for _, running := range []service{p.watcher, p.archiver, p.notifier} {
		running.stopCleanly(t)
		log := running.Stderr()
		if strings.Contains(log, secret) {
			t.Errorf("a secret is in a log:\n%s", log)
		}
		for line := range strings.Lines(log) {
			if !json.Valid([]byte(line)) {
				t.Errorf("a log line is not JSON: %s", line)
			}
		}
	}

	leases := p.cluster.Client.CoordinationV1().Leases("default")
	lease := must(leases.Get(t.Context(), "taskwire-watcher-default", metav1.GetOptions{}))(t)
	if holder := *lease.Spec.HolderIdentity; holder != "" {
		t.Errorf("the Lease is still held by %s", holder)
	}
}
