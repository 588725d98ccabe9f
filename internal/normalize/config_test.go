package normalize

// These tests are about the user's settings: more kinds of owner, groups of bare pods,
// and the labels and annotations to carry.

import (
	"os"
	"regexp"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/normalize/grouping"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestUsersCanAddAKind(t *testing.T) {
	table := yamlfile.Must[workloads.Entry](`[{
		kinds: [Sweep.example.com],
		states: [{is: failed, when: {status.stage: ^Dead$}}],
		message: status.why}]`)

	c := newFakeClusterWith(t, Config{Workloads: table})
	c.apply("example.com/v1 Sweep j", "status: {stage: Dead, why: no trials}")
	c.advanceTo(10)
	equal(t, c.wantTask("j", "failed unknown unknown").Cause.Summary, "The Sweep failed: no trials.")
}

// readGroups returns the groups of a settings file.
func readGroups(t *testing.T, path string) grouping.Table {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var settings struct{ Groups yaml.Node }
	if err := yaml.Unmarshal(text, &settings); err != nil {
		t.Fatal(err)
	}
	groups, err := yamlfile.Decode[grouping.Rule](&settings.Groups)
	if err != nil {
		t.Fatal(err)
	}
	return groups
}

func TestTheExampleSettingsGroupBarePods(t *testing.T) {
	const selected = "metadata: {labels: {compute_node: 'true', type: training}}"
	c := newFakeClusterWith(t, Config{Groups: readGroups(t, "../../examples/settings/bare-pods.yaml")})
	c.applyPod("li-na-4711-0", selected, running)
	c.applyPod("li-na-4711-1", selected, running)
	c.applyPod("li-na-4711-2", running)
	c.advanceTo(10)
	c.applyPod("li-na-4711-0", succeededAt(9))
	c.advanceTo(500)

	task := c.wantTask("4711", "running").Task
	equal(t, task.ExternalID, "4711")
	equal(t, task.User, "li-na")
	equal(t, task.Type, "training")
	equal(t, task.Pods.Total, 2)
	equal(t, *c.latest(events.KindPod, "li-na-4711-1").Pod.Rank, 1)
	// The pod without the labels is a task of its own.
	equal(t, c.latest(events.KindPod, "li-na-4711-2").Task.Kind, "Pod")

	// The group ends 30 seconds after its last pod.
	c.applyPod("li-na-4711-1", failedAt(500))
	c.advanceTo(529)
	c.wantTask("4711", "running exit_code user")
	c.advanceTo(530)
	c.wantTask("4711", "failed exit_code user")

	// A pod that comes after that starts the next attempt.
	c.advanceTo(600)
	c.applyPod("li-na-4711-3", selected, running)
	equal(t, c.wantTask("4711", "running").Task.Attempt, 2)
}

func TestOnlyChosenLabelsAndAnnotationsAreCarried(t *testing.T) {
	c := newFakeClusterWith(t, Config{
		Labels:      regexp.MustCompile("^team$"),
		Annotations: regexp.MustCompile(".*"),
		UserKeys:    []string{"team"},
	})
	c.apply("v1 Namespace ml", "metadata: {annotations: {taskwire.io/route: ml, taskwire.io/owner: ops}}")
	c.apply(job, `metadata: {
		labels: {team: a, other: b},
		annotations: {taskwire.io/owner: ana, kubectl.kubernetes.io/last-applied-configuration: s3cret}}`)
	c.applyPodOf(job, "p", "spec: {containers: [{name: main, env: [{name: KEY, value: s3cret}], command: [s3cret]}]}")

	task := c.latest(events.KindPod, "p").Task
	equal(t, task.User, "a")
	equal(t, task.Labels, map[string]string{"team": "a"})
	equal(t, task.Annotations, map[string]string{"taskwire.io/owner": "ana", "taskwire.io/route": "ml"})
	wantNotInJSON(t, c.published, "s3cret")
}

func TestARequestForMessagesCanBeOnThePodTemplate(t *testing.T) {
	c := newFakeClusterWith(t, Config{})
	c.apply("v1 Namespace ml", `metadata: {annotations: {taskwire.io/notify: "off"}}`)
	c.apply(job, "spec: {template: {metadata: {annotations: {taskwire.io/notify: started}}}}")
	equal(t, c.latest(events.KindTask, "j").Task.Annotations[events.NotifyAnnotation], "started")

	c.apply(job, "metadata: {annotations: {taskwire.io/notify: finished}}")
	equal(t, c.latest(events.KindTask, "j").Task.Annotations[events.NotifyAnnotation], "finished")
}
