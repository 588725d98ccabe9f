package demo

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/pkg/events"
)

var (
	batchJob   = batchv1.SchemeGroupVersion.WithKind("Job")
	deployment = appsv1.SchemeGroupVersion.WithKind("Deployment")
	pyTorchJob = schema.GroupVersionKind{Group: "kubeflow.org", Version: "v1", Kind: "PyTorchJob"}
)

// A job is a workload, and the plan that its pods follow unless a scene changes theirs.
type job struct {
	kind                  schema.GroupVersionKind
	namespace, name, user string
	// size is how many pods it has, and cpus and gpus are what each requests.
	size, cpus, gpus int
	created          time.Time
	// It waits for nodes, and then holds them for as long as it runs.
	waits, runs time.Duration
	// retries is how many of its pods may fail without failing it.
	retries int
	// ttl, if set, is how long after its end it is deleted.
	ttl  time.Duration
	pods []*pod
}

// plan gives a job its pods, spread over a pool, and books their slots. If the
// pool has no room the job waits longer.
func (c *cluster) plan(j job, pool []*node) *job {
	slots := j.gpus
	if slots == 0 {
		slots = j.cpus
	}
	var places []*node
	for ; len(places) < j.size && j.waits < forever; j.waits += c.about(20 * time.Minute) {
		from := j.created.Add(j.waits)
		if places = fit(pool, j.size, slots, from, from.Add(j.runs)); places != nil {
			break
		}
		if from.After(c.now) {
			j.waits = forever
		}
	}
	pull, scheduled := min(100*time.Second, j.runs/10), j.created.Add(j.waits)
	for rank := range j.size {
		p := &pod{job: &j, rank: rank, created: j.created, scheduled: scheduled, started: scheduled.Add(c.about(pull)), ended: scheduled.Add(j.runs)}
		if places != nil {
			p.node = places[rank]
			p.node.bookings = append(p.node.bookings, booking{p.scheduled, p.ended, slots})
		}
		j.pods = append(j.pods, p)
	}
	return &j
}

// fit finds a node for each pod, taking the pool's nodes in turn, or returns nil.
func fit(pool []*node, pods, slots int, from, until time.Time) []*node {
	var places []*node
	for each, more := slots, true; more && len(places) < pods; each += slots {
		more = false
		for _, n := range pool {
			if len(places) < pods && n.room(from, until) >= each {
				places, more = append(places, n), true
			}
		}
	}
	if len(places) < pods {
		return nil
	}
	return places
}

// run cues a job's whole life. Of one that ended over an hour ago, only the end is shown.
func (c *cluster) run(j *job) {
	end, failures := j.created, 0
	for _, p := range j.pods {
		if p.ended.After(end) {
			end = p.ended
		}
		if p.exit != nil || !p.lost.IsZero() {
			failures++
		}
	}
	outcome := batchv1.JobComplete
	if failures > j.retries {
		outcome = batchv1.JobFailed
	}
	old := end.Before(c.now.Add(-time.Hour))
	if !old {
		c.cues = append(c.cues, cue{at: j.created, object: j.object("", end)})
	}
	last := []cue{{at: end, object: j.object(outcome, end), old: old}}
	for _, p := range j.pods {
		life := p.life()
		final := len(life) - 1
		if last = append(last, life[final]); !old {
			c.cues = append(c.cues, life[:final]...)
		}
	}
	for i, q := range last {
		if q.old = old; old {
			q.at = end
		}
		c.cues = append(c.cues, q)
		if i > 0 && j.pods[i-1].exit != nil {
			c.cues = append(c.cues, cue{at: q.at, object: q.object, log: j.pods[i-1].exit.lines()})
		}
		if j.ttl > 0 {
			c.cues = append(c.cues, cue{at: end.Add(j.ttl), object: q.object, deleted: true})
		}
	}
}

func (j *job) meta() metav1.ObjectMeta {
	m := meta(j.namespace, j.name, j.created)
	m.Annotations = map[string]string{events.AnnotationPrefix + "user": j.user}
	return m
}

// object is the job as the API server would give it, with its outcome if it has one.
func (j *job) object(outcome batchv1.JobConditionType, at time.Time) metav1.Object {
	size := int32(j.size)
	switch j.kind {
	case deployment:
		return &appsv1.Deployment{ObjectMeta: j.meta(), Spec: appsv1.DeploymentSpec{Replicas: &size}}
	case batchJob:
		o := &batchv1.Job{ObjectMeta: j.meta(), Spec: batchv1.JobSpec{Parallelism: &size, Completions: &size, BackoffLimit: new(int32(j.retries))}}
		if outcome != "" {
			o.Status.Conditions = []batchv1.JobCondition{{Type: outcome, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at)}}
		}
		return o
	}
	condition := map[batchv1.JobConditionType]string{"": "Created", batchv1.JobComplete: "Succeeded", batchv1.JobFailed: "Failed"}[outcome]
	o := &unstructured.Unstructured{Object: map[string]any{
		"spec":   map[string]any{"pytorchReplicaSpecs": map[string]any{"Worker": map[string]any{"replicas": int64(size)}}},
		"status": map[string]any{"conditions": []any{map[string]any{"type": condition, "status": "True", "lastTransitionTime": at.Format(time.RFC3339)}}},
	}}
	m := j.meta()
	o.SetGroupVersionKind(j.kind)
	o.SetNamespace(m.Namespace)
	o.SetName(m.Name)
	o.SetUID(m.UID)
	o.SetAnnotations(m.Annotations)
	o.SetCreationTimestamp(m.CreationTimestamp)
	return o
}

func (j *job) image() string { return fmt.Sprintf("registry.example.com/%s/main:2.4.1", j.namespace) }
