package normalize

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	maxCarried      = 24
	maxCarriedValue = 512
	userKey         = events.AnnotationPrefix + "user"
)

// The labels and annotations that give a pod's rank and role, best first.
var (
	rankKeys = []string{
		"batch.kubernetes.io/job-completion-index",
		"training.kubeflow.org/replica-index",
		"volcano.sh/task-index",
		"leaderworkerset.sigs.k8s.io/worker-index",
		"apps.kubernetes.io/pod-index",
		"spark-exec-id",
		"replica-index",
	}
	roleKeys = []string{
		"training.kubeflow.org/replica-type",
		"training.kubeflow.org/job-role",
		"jobset.sigs.k8s.io/replicatedjob-name",
		"volcano.sh/task-spec",
		"ray.io/node-type",
		"spark-role",
		"replica-type",
	}
)

// marked is the value of the first key that is a label or an annotation.
func marked(object metav1.Object, keys ...string) string {
	return cmp.Or(firstOf(object.GetLabels(), keys...), firstOf(object.GetAnnotations(), keys...))
}

func (c *Core) userOf(object metav1.Object) string {
	return cmp.Or(marked(object, c.cfg.UserKeys...), marked(object, userKey))
}

// rankOf is a pod's index in its task. A JobSet numbers its Jobs, and each Job its pods.
func (c *Core) rankOf(obj *corev1.Pod) *int {
	index := marked(obj, rankKeys...)
	if index == "" && obj.Labels["statefulset.kubernetes.io/pod-name"] != "" {
		index = obj.Name[strings.LastIndexByte(obj.Name, '-')+1:]
	}
	rank, job := number(index), number(marked(obj, "jobset.sigs.k8s.io/job-index"))
	if job == nil {
		return rank
	}
	owner := controllerOf(obj)
	if owner == nil || c.links[owner.UID] == nil { // Without its Job's size, none is better than a wrong one.
		return choose(*job == 0, rank, nil)
	}
	return new(*job*max(c.links[owner.UID].Completions, 1) + valueOr(rank, 0))
}

func number(s string) *int {
	n, err := strconv.ParseUint(s, 10, 31)
	if err != nil {
		return nil
	}
	return new(int(n))
}

// carried picks the labels or annotations whose keys match, and those meant for
// Taskwire if ours is set. kubectl's copy of the object is never carried: it
// holds environment values, and a Secret's data.
func carried(all map[string]string, keys *regexp.Regexp, ours bool) map[string]string {
	var chosen []string
	for key := range all {
		if ours && strings.HasPrefix(key, events.AnnotationPrefix) || keys != nil && keys.MatchString(key) && !holdsACopy(key, all[key]) {
			chosen = append(chosen, key)
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	slices.Sort(chosen)
	picked := map[string]string{}
	for _, key := range chosen[:min(len(chosen), maxCarried)] {
		picked[name(key)] = text.Clean(all[key], maxCarriedValue)
	}
	return picked
}

// holdsACopy also knows the annotations in which other tools keep a spec.
func holdsACopy(key, value string) bool {
	return containsAny(key, "last-applied", "/original", "/applied") || containsAny(value, `"env"`, `"data"`, `"stringData"`)
}

// namespace holds the annotations that a namespace's tasks inherit. One that
// has none is not kept.
type namespace struct {
	UID         string            `json:"uid"`
	Name        string            `json:"name"`
	RV          string            `json:"rv,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func (c *Core) observeNamespace(obj *corev1.Namespace, deleted bool) {
	ns := &namespace{UID: string(obj.UID), Name: obj.Name, RV: obj.ResourceVersion}
	if !deleted {
		ns.Annotations = carried(obj.Annotations, nil, true)
	}
	c.saveNamespace(ns)
}

func (c *Core) saveNamespace(ns *namespace) {
	if same(ns.Annotations, valueOr(c.namespaces[ns.Name], namespace{}).Annotations) {
		return
	}
	c.write(nil, note{Namespace: ns})
	c.putNamespace(ns)
	for _, id := range slices.Sorted(c.tasks.Keys()) {
		if t := c.tasks.Peek(id); t.Namespace == ns.Name && !t.Task.State.Ended() {
			c.settle(t.edit(), false)
		}
	}
}

func (c *Core) putNamespace(ns *namespace) {
	if c.namespaces[ns.Name] = ns; ns.Annotations == nil {
		delete(c.namespaces, ns.Name)
	}
}

// annotationsOf is a task's own annotations over its namespace's.
func (c *Core) annotationsOf(t *task) map[string]string {
	ns := c.namespaces[t.Namespace]
	if ns == nil {
		return t.Annotations
	}
	all := maps.Clone(ns.Annotations)
	maps.Copy(all, t.Annotations)
	return all
}
