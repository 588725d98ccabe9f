package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestThreeServicesOnARealControlPlane(t *testing.T) {
	t.Parallel()
	cluster, natsURL, database := kube.Start(t), testenv.NATS(t).URL(), testenv.Postgres(t)
	cluster.Namespace(t, "ml")
	cluster.AddNode(t, "node-1", nil)
	hook, hookURL := webhook(t, 500, 429)
	watcher := start(t, "watcher", "--kubeconfig", cluster.Kubeconfig, "--nats-url", natsURL)
	archiver := start(t, "archiver", "--nats-url", natsURL, "--database-url", database)
	notifier := start(t, "notifier", "--nats-url", natsURL, "--webhook-url", hookURL, "--scheduling-grace", "1s")
	stream := subscribe(t, natsURL)

	// A message that is no event must not hold up the rest.
	must(0, connect(t, natsURL).Publish("taskwire.default.ml.pod.failed", []byte("not JSON")))(t)

	// A Job's pod runs out of memory.
	createJob(t, cluster, "train", amount("memory", "64Mi"))
	pod := cluster.WaitPods(t, "ml", "job-name=train", 1)[0].Name
	cluster.RunPod(t, "ml", pod)
	cluster.EndPod(t, "ml", pod, "OOMKilled", 137)
	for _, typ := range []events.Type{events.PodFailed, events.TaskFailed} {
		e := stream.await(t, typ, "ml/train")
		if c := e.Data.Cause; c.Code != events.CauseOOMKilled || c.Pod != pod || c.Node != "node-1" || e.Data.Task.Kind != "Job" || e.Data.Initial {
			t.Errorf("%s: %+v with cause %+v", typ, e.Data, c)
		}
	}
	if title := hook.await(t, events.AlertOpened, "ml/train").Data.Alert.Title; title != "Job ml/train: Container trainer ran out of memory (limit 64Mi)." {
		t.Errorf("title %q", title)
	}

	// Its records outlive it.
	must(0, cluster.Client.BatchV1().Jobs("ml").Delete(t.Context(), "train", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))(t)
	const taskRow = "select concat_ws(' ', kind, state, cause_code, cause_fault, pods) from taskwire.tasks where name = 'train' and deleted_at is not null"
	awaitRow(t, database, taskRow, "Job failed oom_killed user 1")
	awaitRow(t, database, "select concat_ws(' ', name, state, exit_code, node) from taskwire.pods where deleted_at is not null", pod+" failed 137 node-1")
	list := testenv.Start(t, "tasks", "--server", archiver.address, "-n", "ml")
	if code := list.Wait(); code != 0 || !strings.Contains(list.Stdout(), "oom_killed: Container trainer ran out of memory") {
		t.Errorf("taskwire tasks: exit %d\n%s", code, list.Stdout())
	}

	// A pod asks for a GPU that no node has, until one comes.
	createJob(t, cluster, "gpu", amount("nvidia.com/gpu", "1"))
	opened := hook.await(t, events.AlertOpened, "ml/gpu")
	if c := opened.Data.Cause; c.Code != events.CauseUnschedulable || len(c.Reasons) != 1 || c.Reasons[0].Resource != "nvidia.com/gpu" || *c.TotalNodes != 1 {
		t.Errorf("cause %+v", c)
	}
	if warning := stream.await(t, events.EventWarning, "ml/gpu"); warning.Data.Event.Reason != "FailedScheduling" || warning.Data.Task.Name != "gpu" {
		t.Errorf("warning %+v", warning.Data)
	}
	cluster.AddNode(t, "gpu-1", amount("nvidia.com/gpu", "8"))
	if alert := hook.await(t, events.AlertResolved, "ml/gpu").Data.Alert; alert.ID != opened.Data.Alert.ID || alert.Resolution != events.ResolutionRecovered {
		t.Errorf("resolved %+v", alert)
	}

	// The webhook is called in order, so all that it will hear of the first Job has come.
	if calls := hook.of("", "ml/train"); len(calls) != 1 {
		t.Errorf("%d webhook calls for one failure", len(calls))
	}
	for _, s := range []service{archiver, notifier} {
		if metrics, _ := s.get("/metrics"); !strings.Contains(metrics, "_set_aside_total 1\n") {
			t.Errorf("the unreadable message was not counted:\n%s", metrics)
		}
	}

	// An empty database refills itself.
	empty := testenv.Postgres(t)
	start(t, "archiver", "--nats-url", natsURL, "--database-url", empty)
	awaitRow(t, empty, taskRow, "Job failed oom_killed user 1")

	published, _ := json.Marshal(stream.of("", ""))
	for _, s := range []service{watcher, archiver, notifier} {
		if code := s.Stop(); code != 0 {
			t.Errorf("exit %d on SIGTERM", code)
		}
		if strings.Contains(s.Stderr()+string(published), "s3cret") {
			t.Errorf("a secret is in a log or an event:\n%s", s.Stderr())
		}
		for line := range strings.Lines(s.Stderr()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("a log line is not JSON: %s", line)
			}
		}
	}
	lease := must(cluster.Client.CoordinationV1().Leases("default").Get(t.Context(), "taskwire-watcher-default", metav1.GetOptions{}))(t)
	if *lease.Spec.HolderIdentity != "" {
		t.Errorf("the Lease is still held by %s", *lease.Spec.HolderIdentity)
	}
}
