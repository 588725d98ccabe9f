package compat

// This file stores a release's data at a moment when a task is between two runs. midrun_test.go goes on from there.

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

var storeMidRun = flag.String("store-mid-run", "",
	"store this build's data, with a task between two runs, as the release of this `name`")

// These zip files hold what those in storedDir do, and two more files.
const (
	midRunDir = storedDir + "/mid-run"
	// objectsName has the cluster's objects, one on each line.
	objectsName = "objects.jsonl"
	// usageName has the release's report on the tasks that had finished.
	usageName = "usage.json"
)

// These Jobs are still going on. Each has had an OOM kill, and has no retry left for another failure.
const (
	// waitingJob has two pods. Both have failed, rank 1 first, and neither has been replaced yet.
	waitingJob = "waiting"
	// recoveredJob has one pod, which has been replaced and runs again.
	recoveredJob = "recovered"
)

const (
	// runningUser owns waitingJob and recoveredJob.
	runningUser = "team-a"
	// finishedUser owns the Jobs that have finished.
	finishedUser = "finished"
	gpusPerPod   = 2
)

// onlyJobController keeps the other controllers from giving up on a node that has no kubelet.
var onlyJobController = kube.Flags(kube.Controllers, "--controllers=job-controller")

func storeMidRunRelease(t *testing.T, name string) {
	path := filepath.Join(midRunDir, name+".zip")
	refuseToReplace(t, path)
	c, dir, database := kube.Start(t, onlyJobController), t.TempDir(), testenv.Postgres(t)
	c.SetIdentity(t, identity)
	c.Namespace(t, "ml")
	webhook, _ := listen(t)
	dataDir := filepath.Join(dir, dataName)

	u := startUp(t, c, dataDir, database, webhook)
	c.AddNode(t, "gpu-1", gpus(16))
	stageMidRun(t, c)
	stream := u.follow()
	awaitEvent(t, stream, events.TaskFailed, "ml/failed")
	awaitEvent(t, stream, events.TaskSucceeded, "ml/retried")
	awaitEvent(t, stream, events.PodFailed, "ml/"+waitingJob+"-0")
	u.Stop()

	// A leader stores a snapshot as it starts.
	restarted := time.Now()
	u = startUp(t, c, dataDir, database, webhook)
	awaitSnapshots(t, u.nats, restarted)
	awaitArchived(t, connect(t, database), awaitEvent(t, stream, events.PodFailed, "ml/"+waitingJob+"-0"))

	now := time.Now().Truncate(time.Second)
	usage := must(json.Marshal(u.usage(finishedUser, now.Add(-time.Hour), now)))(t)
	must(0, os.WriteFile(filepath.Join(dir, usageName), usage, 0o644))(t)
	writeLines(t, filepath.Join(dir, objectsName), clusterObjects(t, c))
	u.stopAndStore(dir, database, path)
}

// stageMidRun runs the Jobs, and stops the Job controller before it replaces the pods of waitingJob.
func stageMidRun(t *testing.T, c *kube.Cluster) {
	createIndexedJob(t, c, waitingJob, runningUser, 2, 2)
	createIndexedJob(t, c, recoveredJob, runningUser, 1, 1)
	createIndexedJob(t, c, "retried", finishedUser, 1, 1)
	createIndexedJob(t, c, "failed", finishedUser, 2, 1)
	waiting := runNewPods(t, c, waitingJob, 2)
	recovered := runNewPods(t, c, recoveredJob, 1)
	retried := runNewPods(t, c, "retried", 1)
	failed := runNewPods(t, c, "failed", 2)

	// The controller takes ten seconds to replace a pod, which gives the others some time to lose.
	c.EndPod(t, "ml", recovered[0], "OOMKilled", 137)
	runNewPods(t, c, recoveredJob, 1)
	c.EndPod(t, "ml", retried[0], "Error", 7)
	c.EndPod(t, "ml", failed[0], "OOMKilled", 137)
	replacement := runNewPods(t, c, "retried", 1)[0]
	failedAgain := runNewPods(t, c, "failed", 1)[0]
	c.EndPod(t, "ml", replacement, "Completed", 0)
	c.EndPod(t, "ml", failedAgain, "Error", 8)
	c.EndPod(t, "ml", failed[1], "Error", 1)
	awaitJob(t, c, "retried", func(status batchv1.JobStatus) bool { return status.CompletionTime != nil })
	awaitJob(t, c, "failed", func(status batchv1.JobStatus) bool { return len(status.Conditions) == 2 })

	c.EndPod(t, "ml", waiting[1], "OOMKilled", 137)
	c.EndPod(t, "ml", waiting[0], "Error", 1)
	awaitJob(t, c, waitingJob, func(status batchv1.JobStatus) bool { return status.Failed == 2 })
	c.StopPart(kube.Controllers)
}

func createIndexedJob(t *testing.T, c *kube.Cluster, name, user string, pods, backoffLimit int32) {
	t.Helper()
	trainer := corev1.Container{Name: "trainer", Image: "trainer:1"}
	trainer.Resources.Limits = gpus(gpusPerPod)
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"taskwire.io/user": user}},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion),
			Completions:    &pods,
			Parallelism:    &pods,
			BackoffLimit:   &backoffLimit,
			Template: corev1.PodTemplateSpec{
				Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{trainer}},
			},
		},
	}
	must(c.Client.BatchV1().Jobs("ml").Create(t.Context(), job, metav1.CreateOptions{}))(t)
}

// runNewPods waits until a Job has count pods that are bound and have not run yet, and runs them. It returns their
// names in the order of their ranks.
func runNewPods(t *testing.T, c *kube.Cluster, job string, count int) (names []string) {
	t.Helper()
	options := metav1.ListOptions{LabelSelector: "job-name=" + job, FieldSelector: "status.phase=Pending,spec.nodeName!="}
	testenv.Eventually(t, "new pods of "+job, func() error {
		pods, err := c.Client.CoreV1().Pods("ml").List(t.Context(), options)
		if err != nil || len(pods.Items) < count {
			return errors.Join(err, errors.New("there are too few"))
		}
		for _, pod := range pods.Items {
			names = append(names, pod.Name)
		}
		return nil
	})
	slices.Sort(names)
	for _, name := range names {
		c.RunPod(t, "ml", name)
	}
	return names
}

func awaitJob(t *testing.T, c *kube.Cluster, name string, isReached func(batchv1.JobStatus) bool) {
	t.Helper()
	testenv.Eventually(t, "the status of "+name, func() error {
		job, err := c.Client.BatchV1().Jobs("ml").Get(t.Context(), name, metav1.GetOptions{})
		if err == nil && !isReached(job.Status) {
			return fmt.Errorf("it is %+v", job.Status)
		}
		return err
	})
}

// clusterObjects returns the JSON of the namespace "ml", the nodes, the Jobs and the pods, in that order.
func clusterObjects(t *testing.T, c *kube.Cluster) (lines []string) {
	t.Helper()
	get := func(path string) []byte {
		return must(c.Client.Discovery().RESTClient().Get().AbsPath(path).DoRaw(t.Context()))(t)
	}
	lines = append(lines, strings.TrimSpace(string(get("/api/v1/namespaces/ml"))))
	for _, path := range []string{"/api/v1/nodes", "/apis/batch/v1/jobs", "/api/v1/pods"} {
		var list unstructured.UnstructuredList
		must(0, list.UnmarshalJSON(get(path)))(t)
		for _, item := range list.Items {
			lines = append(lines, string(must(json.Marshal(item.Object))(t)))
		}
	}
	return lines
}

// usageReport is the part of the API's answer that the first release had.
type usageReport struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Items []struct {
		Cause        string  `json:"cause"`
		Fault        string  `json:"fault"`
		GPUHours     float64 `json:"gpuHours"`
		LostGPUHours float64 `json:"lostGpuHours"`
		WaitingHours float64 `json:"waitingHours"`
	} `json:"items"`
}

// usage asks for a user's usage, by cause and fault.
func (u up) usage(user string, since, until time.Time) (report usageReport) {
	u.t.Helper()
	query := url.Values{
		"user":  {user},
		"by":    {"cause,fault"},
		"since": {since.UTC().Format(time.RFC3339)},
		"until": {until.UTC().Format(time.RFC3339)},
	}
	response, err := http.Get("http://" + u.api + "/api/v1/usage?" + query.Encode())
	if err != nil {
		u.t.Fatal(err)
	}
	defer response.Body.Close()
	must(0, json.NewDecoder(response.Body).Decode(&report))(u.t)
	if len(report.Items) == 0 {
		u.t.Fatalf("the API reports no usage: %s", response.Status)
	}
	return report
}
