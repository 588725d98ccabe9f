package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

// kind is a custom resource. The tests play its operator.
type kind struct {
	dynamic.ResourceInterface
	group, name string
}

func object(t *testing.T, format string, args ...any) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	must(0, yaml.Unmarshal(fmt.Appendf(nil, format, args...), u))(t)
	return u
}

func definitions(c *kube.Cluster) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(c.Config).Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
}

func install(t *testing.T, c *kube.Cluster, group, name string) kind {
	t.Helper()
	plural := strings.ToLower(name) + "s"
	must(definitions(c).Create(t.Context(), object(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s},
		spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]s}, versions: [{name: v1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, group, name), metav1.CreateOptions{}))(t)
	k := kind{dynamic.NewForConfigOrDie(c.Config).Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}).Namespace("ml"), group, name}
	testenv.Eventually(t, plural, func() error {
		_, err := k.List(t.Context(), metav1.ListOptions{})
		return err
	})
	return k
}

// create returns a reference to the new object as a controller.
func (k kind) create(t *testing.T, name, rest string, owners ...metav1.OwnerReference) metav1.OwnerReference {
	t.Helper()
	u := object(t, "{apiVersion: %s/v1, kind: %s, %s}", k.group, k.name, rest)
	u.SetName(name)
	u.SetOwnerReferences(owners)
	return *metav1.NewControllerRef(must(k.Create(t.Context(), u, metav1.CreateOptions{}))(t), u.GroupVersionKind())
}

func (k kind) patch(t *testing.T, name, patch string) {
	t.Helper()
	must(k.Patch(t.Context(), name, types.MergePatchType, must(yaml.YAMLToJSON([]byte(patch)))(t), metav1.PatchOptions{}))(t)
}

func runOwned(t *testing.T, c *kube.Cluster, name, node string, labels map[string]string, owners ...metav1.OwnerReference) {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, OwnerReferences: owners}, Spec: podSpec(amount("memory", "64Gi"))}
	pod.Spec.NodeName = node
	must(c.Client.CoreV1().Pods("ml").Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	c.RunPod(t, "ml", name)
}

func endAt(t *testing.T, c *kube.Cluster, name, reason string, code int32, at time.Time) {
	t.Helper()
	c.SetStatus(t, "ml", name, func(p *corev1.Pod) {
		p.Status.Phase = corev1.PodFailed
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			Reason: reason, ExitCode: code, StartedAt: metav1.NewTime(at.Add(-time.Minute)), FinishedAt: metav1.NewTime(at),
		}}
	})
}

func TestWorkloadsAndWhy(t *testing.T) {
	t.Parallel()
	cluster := kube.Start(t, kube.Flags(kube.Controllers, "--node-monitor-grace-period=15s", "--node-monitor-period=1s"))
	cluster.Namespace(t, "ml")
	cluster.AddNode(t, "node-1", nil)
	cluster.AddNode(t, "doomed", nil)
	natsAddress := testenv.FreeAddr(t)
	up := start(t, "up", "--kubeconfig", cluster.Kubeconfig, "--data-dir", t.TempDir(), "--nats-listen", natsAddress, "--log-lines", "0",
		"--config", "../../examples/settings/bare-pods.yaml")
	stream := subscribe(t, natsAddress)
	why := func(t *testing.T, task string, wants ...string) {
		t.Helper()
		testenv.Eventually(t, "why "+task, func() error {
			p := testenv.Start(t, "why", task, "--server", up.address)
			p.Wait()
			for _, want := range wants {
				if !strings.Contains(p.Stdout(), want) {
					return fmt.Errorf("no %q in:\n%s%s", want, p.Stdout(), p.Stderr())
				}
			}
			return nil
		})
	}
	// Every definition is installed after the watcher has started.
	torch := install(t, cluster, "kubeflow.org", "PyTorchJob")
	const isRunning = "status: {conditions: [{type: Created, status: 'True'}, {type: Running, status: 'True'}]}"
	const hasFailed = "status: {conditions: [{type: Failed, status: 'True', message: '1 Worker replica(s) failed.'}]}"

	// The slow ones begin now.
	lost := torch.create(t, "lost", isRunning)
	runOwned(t, cluster, "lost-worker-0", "node-1", nil, lost)
	runOwned(t, cluster, "lost-worker-1", "doomed", nil, lost)
	cluster.CutNode("doomed")
	endAt(t, cluster, "lost-worker-0", "Error", 1, time.Now().Add(5*time.Second))
	torch.patch(t, "lost", hasFailed)
	platform := map[string]string{"compute_node": "true", "type": "training"}
	runOwned(t, cluster, "ana-4711-0", "node-1", platform)
	runOwned(t, cluster, "ana-4711-1", "node-1", platform)
	cluster.EndPod(t, "ml", "ana-4711-0", "Completed", 0)
	why(t, "4711", "running")
	cluster.EndPod(t, "ml", "ana-4711-1", "Error", 9)

	t.Run("an operator's own kind", func(t *testing.T) {
		apps := install(t, cluster, "example.com", "AppService")
		app := apps.create(t, "shop", "spec: {replicas: 2}, status: {conditions: [{type: Available, status: 'True'}]}")
		runOwned(t, cluster, "shop-a", "node-1", nil, app)
		runOwned(t, cluster, "shop-b", "node-1", nil, app)
		must(0, cluster.Client.CoreV1().Pods("ml").Delete(t.Context(), "shop-b", metav1.DeleteOptions{}))(t) // It stays terminating.
		task := stream.await(t, events.TaskRunning, "ml/shop").Data.Task
		if task.Kind != "AppService" || task.ID != string(app.UID) {
			t.Errorf("task %+v", task)
		}
		detail := func() string { body, _ := up.get("/api/v1/tasks/" + task.ID); return body }
		awaitText(t, detail, `"podCounts":{"total":2,"running":1,"terminating":1}`)
		var got struct {
			Replicas events.Replicas
			Pods     []events.Pod
		}
		must(0, json.Unmarshal([]byte(detail()), &got))(t)
		if *got.Replicas.Wanted != 2 || got.Replicas.Current != 1 || len(got.Pods) != 2 || !strings.HasPrefix(got.Pods[0].Name, "shop-") {
			t.Errorf("%s", detail())
		}
		cluster.EndPod(t, "ml", "shop-a", "OOMKilled", 137)
		apps.patch(t, "shop", "status: {conditions: [{type: Failed, status: 'True'}]}")
		why(t, "appservice/shop", "AppService ml/shop: failed", "ran out of memory", "shop-a")
	})

	t.Run("rank 17 of 64 dies first", func(t *testing.T) {
		llm := torch.create(t, "llm", "spec: {pytorchReplicaSpecs: {Worker: {replicas: 64}}}, "+isRunning)
		for rank := range 64 {
			runOwned(t, cluster, fmt.Sprint("llm-worker-", rank), "node-1", map[string]string{"training.kubeflow.org/replica-index": fmt.Sprint(rank)}, llm)
		}
		first := time.Now()
		for rank := range 64 { // Its kubelet is not the first to say so.
			if name := fmt.Sprint("llm-worker-", rank); rank == 17 {
				endAt(t, cluster, name, "OOMKilled", 137, first)
			} else {
				endAt(t, cluster, name, "Error", 1, first.Add(2*time.Second))
			}
		}
		torch.patch(t, "llm", hasFailed)
		must(0, torch.Delete(t.Context(), "llm", metav1.DeleteOptions{}))(t)
		why(t, "llm-worker-3", "PyTorchJob ml/llm: failed", "ran out of memory (limit 64Gi)", "llm-worker-17, rank 17, on node node-1", "63 other pods exited with code 1")
		if failed, alerts := stream.of(events.TaskFailed, "ml/llm"), stream.of(events.AlertOpened, "ml/llm"); len(failed) != 1 || len(alerts) != 1 {
			t.Errorf("%d failures and %d alerts", len(failed), len(alerts))
		}
	})

	t.Run("a run that its TTL deletes is started again and again", func(t *testing.T) {
		schedule := install(t, cluster, "apps.kruise.io", "AdvancedCronJob").create(t, "nightly", "spec: {}")
		runs := install(t, cluster, "apps.kruise.io", "BroadcastJob")
		var last metav1.OwnerReference
		for i, day := range []string{"01", "01", "01", "02"} {
			name := "nightly-" + day
			run := runs.create(t, name, "metadata: {annotations: {apps.kruise.io/scheduled-at: '2026-03-"+day+"T02:00:00Z'}}, status: {phase: completed}", schedule)
			stream.awaitN(t, events.TaskCreated, "ml/nightly", i+1)
			must(0, runs.Delete(t.Context(), name, metav1.DeleteOptions{}))(t)
			if day == "01" {
				last = run
			}
		}
		created := stream.of(events.TaskCreated, "ml/nightly")
		if created[0].Data.Cause != nil || created[2].Data.Task.Duplicate.Runs != 3 || created[3].Data.Cause != nil || created[1].Data.Task.Parent.Name != "nightly" {
			t.Errorf("%+v", created)
		}
		why(t, string(last.UID), "duplicate_run", "3 times", "starting deadline")
		if alerts := stream.awaitN(t, events.AlertOpened, "ml/nightly", 1); len(alerts) != 1 || alerts[0].Data.Cause.Code != events.CauseDuplicateRun {
			t.Errorf("%+v", alerts)
		}
	})

	t.Run("a node is lost under a task", func(t *testing.T) {
		why(t, "lost", "PyTorchJob ml/lost: failed", "Node doomed was lost", "node_lost", "infrastructure", "lost-worker-1")
	})

	t.Run("bare pods grouped by the example settings", func(t *testing.T) {
		if task := stream.await(t, events.TaskFailed, "ml/4711").Data.Task; task.User != "ana" || task.Type != "training" || task.Pods.Total != 2 {
			t.Errorf("%+v", task)
		}
		why(t, "4711", "failed", "exited with code 9", "ana-4711-1, rank 1")
	})
}

func TestCustomKindsAcrossARestartAndTheRemovalOfTheirDefinition(t *testing.T) {
	cluster, natsURL, args := watched(t)
	apps := install(t, cluster, "example.com", "AppService")
	const available = "status: {conditions: [{type: Available, status: 'True'}]}"
	first := start(t, args...)
	stream := subscribe(t, natsURL)
	for _, name := range []string{"ends", "orphaned"} {
		runOwned(t, cluster, name+"-0", "node-1", nil, apps.create(t, name, available))
		stream.await(t, events.TaskRunning, "ml/"+name)
	}
	first.Stop()
	apps.patch(t, "ends", "status: {conditions: [{type: Succeeded, status: 'True'}]}")
	second := start(t, args...)
	stream.await(t, events.TaskSucceeded, "ml/ends")

	must(0, definitions(cluster).Delete(t.Context(), "appservices.example.com", metav1.DeleteOptions{}))(t)
	awaitText(t, second.Stderr, "no longer has appservices.example.com")
	cluster.EndPod(t, "ml", "orphaned-0", "Error", 2)
	if cause := stream.await(t, events.TaskFailed, "ml/orphaned").Data.Cause; cause.Code != events.CauseExitCode {
		t.Errorf("%+v", cause)
	}
	if n := strings.Count(second.Stderr(), "by their pods") + strings.Count(second.Stderr(), "by its pods"); n != 1 {
		t.Errorf("said %d times:\n%s", n, second.Stderr())
	}
}

func TestServicesResourcesAndTheNodeSelector(t *testing.T) {
	cluster, natsURL, args := watched(t)
	start(t, append(args, "--services", "--resources", "secrets", "--annotations", "*", "--node-selector", "pool=gpu,zone=a")...)
	stream := subscribe(t, natsURL)
	create := func(group, resource, text string) {
		must(dynamic.NewForConfigOrDie(cluster.Config).Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}).Namespace("ml").
			Create(t.Context(), object(t, "%s", text), metav1.CreateOptions{}))(t)
	}
	label := func(labels string) {
		must(cluster.Client.CoreV1().Nodes().Patch(t.Context(), "node-1", types.MergePatchType, []byte(`{"metadata":{"labels":`+labels+`}}`), metav1.PatchOptions{}))(t)
	}

	cluster.AddNode(t, "node-1", nil)
	label(`{"pool":"gpu","zone":"a"}`)
	stream.await(t, events.NodeAdded, "node-1")
	create("", "services", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}")
	stream.await(t, events.ServiceUnavailable, "ml/web")
	create("discovery.k8s.io", "endpointslices", `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: web-1, labels: {kubernetes.io/service-name: web}},
		addressType: IPv4, endpoints: [{addresses: [10.0.0.1]}]}`)
	if s := stream.await(t, events.ServiceAvailable, "ml/web").Data.Service; s.ReadyEndpoints != 1 || fmt.Sprint(s.BackendNodes) != "[node-1]" {
		t.Errorf("%+v", s)
	}
	label(`{"zone":"b"}`)
	stream.await(t, events.NodeDeleted, "node-1")

	create("", "secrets", `{apiVersion: v1, kind: Secret, stringData: {key: s3cret}, metadata: {name: db, annotations: {kubectl.kubernetes.io/last-applied-configuration: s3cret}}}`)
	must(cluster.Client.CoreV1().Secrets("ml").Patch(t.Context(), "db", types.MergePatchType, []byte(`{"stringData":{"key":"s3cret2"}}`), metav1.PatchOptions{}))(t)
	must(0, cluster.Client.CoreV1().Secrets("ml").Delete(t.Context(), "db", metav1.DeleteOptions{}))(t)
	if r := stream.await(t, events.ResourceDeleted, "ml/db").Data; r.Resource.Kind != "Secret" || r.Revision != 3 {
		t.Errorf("%+v", r)
	}
	if all := string(must(json.Marshal(stream.of("", "")))(t)); strings.Contains(all, "s3cret") || strings.Contains(all, "czNjcmV0") {
		t.Error("a Secret's data was published")
	}
}
