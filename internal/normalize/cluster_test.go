package normalize

// This file holds fakeCluster, which most tests in this package use to drive a Core.
// patches_test.go builds its input, and assertions_test.go checks its output.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/pkg/events"
)

// t0 is the time at which every test starts.
var t0 = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

// atSecond is the time that many seconds after t0.
func atSecond(second int) time.Time { return t0.Add(time.Duration(second) * time.Second) }

// fakeCluster stands in for the API server and the clock, and shows each change to a Core.
//
// A test names an object as "apiVersion Kind name", and changes it with merge patches.
// A patch is YAML in flow style, without the outer braces. In it, T+5 is the time five
// seconds after t0, and T+5u is the same time as a MicroTime.
//
// Every test also checks that the state can be rebuilt: from the records after each
// step, and from a snapshot at the end.
type fakeCluster struct {
	t *testing.T
	// live is the Core under test. rebuilt is given only the records that live returns.
	live, rebuilt *Core

	now             time.Time
	resourceVersion int
	objects         map[string]map[string]any
	// origin goes with every object that is applied or deleted.
	origin Origin

	published []*events.Event
	notices   []string
	// logRequests are those made since readLogs was called.
	logRequests []LogRequest
}

func newFakeCluster(t *testing.T) *fakeCluster { return newFakeClusterWith(t, Config{}) }

// newFakeClusterWith uses cfg, but sets its Cluster and Notice fields itself.
func newFakeClusterWith(t *testing.T, cfg Config) *fakeCluster {
	c := &fakeCluster{t: t, now: t0, objects: map[string]map[string]any{}}
	cfg.Cluster = "test"
	cfg.Notice = func(notice string) { c.notices = append(c.notices, notice) }
	c.live = New(cfg)
	c.rebuilt = New(cfg)
	t.Cleanup(func() { checkSnapshot(t, c.live, c.now) })
	return c
}

// readLogs has the Core ask for logs. The test answers with answerLog.
func (c *fakeCluster) readLogs() { c.live.SetLogReader(c) }

// Request implements LogReader.
func (c *fakeCluster) Request(request LogRequest) LogOutlook {
	c.logRequests = append(c.logRequests, request)
	return LogExpected
}

func (c *fakeCluster) answerLog(request LogRequest, texts ...string) {
	c.t.Helper()
	lines := make([]LogLine, len(texts))
	for i, text := range texts {
		lines[i].Text = text
	}
	c.store(c.live.ObserveLog(request.Scan(c.live.cfg.Scanner, lines, 50), c.now))
}

// store takes the records of one step, as the stream would, and checks that they are
// enough to rebuild the live state.
func (c *fakeCluster) store(records []record.Record) {
	c.t.Helper()
	fold(c.t, c.rebuilt, records)
	checkSameState(c.t, c.live, c.rebuilt, c.now)
	for _, r := range records {
		if r.Event != nil {
			c.published = append(c.published, r.Event)
		}
	}
}

// advanceTo moves the clock to that many seconds after t0, and fires the timers on the way.
func (c *fakeCluster) advanceTo(second int) {
	c.t.Helper()
	target := atSecond(second)
	for hasTimerDue(c.live, target) {
		c.now = c.live.Due()
		c.store(c.live.Tick(c.now))
	}
	c.now = target
}

func hasTimerDue(core *Core, by time.Time) bool {
	due := core.Due()
	return !due.IsZero() && !due.After(by)
}

// apply makes one new version of an object from all the patches, and shows it to the
// Core. An object that does not exist yet is created, with its name as its UID.
func (c *fakeCluster) apply(object string, patches ...string) {
	c.t.Helper()
	c.observe(Observation{Object: c.nextVersion(object, patches), Origin: c.origin})
}

func (c *fakeCluster) delete(object string) {
	c.t.Helper()
	c.observe(Observation{Object: c.nextVersion(object, nil), Deleted: true, Origin: c.origin})
	delete(c.objects, object)
}

// applyPod is apply for a pod. A new pod starts as podDefaults.
func (c *fakeCluster) applyPod(name string, patches ...string) {
	c.t.Helper()
	c.apply("v1 Pod "+name, patches...)
}

// applyPodOf shows two versions of a pod: one that has only gained its owner, and then
// one with the patches. A new pod is therefore first seen as pending.
func (c *fakeCluster) applyPodOf(owner, name string, patches ...string) {
	c.t.Helper()
	c.applyPod(name, ownedBy(owner))
	c.applyPod(name, patches...)
}

func (c *fakeCluster) deletePod(name string) {
	c.t.Helper()
	c.delete("v1 Pod " + name)
}

// applyEvent is apply for a Kubernetes Event. A new one is a Warning about the pod
// called about, unless the patches say otherwise. It has no time of its own.
func (c *fakeCluster) applyEvent(name, about string, patches ...string) {
	c.t.Helper()
	object := "v1 Event " + name
	if c.objects[object] == nil {
		c.objects[object] = c.parse(fmt.Sprintf(`
			apiVersion: v1, kind: Event, type: Warning,
			metadata: {name: %[1]s, uid: %[1]s, namespace: ml},
			involvedObject: {kind: Pod, namespace: ml, name: %[2]s, uid: %[2]s}`, name, about))
	}
	c.apply(object, patches...)
}

// observe shows the Core an object as it is. Tests call it for objects built in Go.
func (c *fakeCluster) observe(observation Observation) {
	c.t.Helper()
	c.store(c.live.Observe(observation, c.now))
}

// markGone tells the Core that objects were deleted while nobody was watching.
func (c *fakeCluster) markGone(objects ...KnownObject) {
	c.t.Helper()
	for _, object := range objects {
		c.store(c.live.MarkGone(object, c.now))
	}
}

func anyObject(KnownObject) bool { return true }

// nextVersion patches an object, gives it a new resourceVersion, and decodes it.
func (c *fakeCluster) nextVersion(object string, patches []string) metav1.Object {
	c.t.Helper()
	if c.objects[object] == nil {
		c.objects[object] = c.newObject(object)
	}
	fields := c.objects[object]
	for _, patch := range patches {
		mergePatch(fields, c.parse(patch))
	}
	c.resourceVersion++
	mergePatch(fields, c.parse(fmt.Sprintf(`metadata: {resourceVersion: "%d"}`, c.resourceVersion)))

	var decoded recording.Item
	body := toJSON(c.t, fields)
	err := recording.Read(object, bytes.NewReader(body), func(item recording.Item) { decoded = item })
	if err != nil {
		c.t.Fatal(err)
	}

	// A patch can report a time that the clock has not reached. Unless the test says when the
	// object was written, that was at this time, and so it does not pass for a wrong clock's.
	metadata, _ := fields["metadata"].(map[string]any)
	if metadata["managedFields"] == nil && decoded.Time.After(c.now) {
		write := metav1.ManagedFieldsEntry{Subresource: "status", Time: &metav1.Time{Time: decoded.Time}}
		decoded.Object.SetManagedFields([]metav1.ManagedFieldsEntry{write})
	}
	return decoded.Object
}

const podDefaults = `
	spec: {nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1'}]},
	status: {phase: Pending}`

func (c *fakeCluster) newObject(object string) map[string]any {
	c.t.Helper()
	apiVersion, kind, name := splitObjectName(object)
	fields := c.parse(fmt.Sprintf(`
		apiVersion: %s, kind: %s,
		metadata: {name: %[3]q, uid: %[3]q, namespace: ml, creationTimestamp: %[4]q}`,
		apiVersion, kind, name, c.now.Format(time.RFC3339)))
	if kind == "Pod" {
		mergePatch(fields, c.parse(podDefaults))
	}
	return fields
}

// splitObjectName takes "apiVersion Kind name" apart.
func splitObjectName(object string) (apiVersion, kind, name string) {
	words := strings.Fields(object)
	return words[0], words[1], words[2]
}

var relativeTime = regexp.MustCompile(`T\+\d+u?`)

// parse reads a patch.
func (c *fakeCluster) parse(patch string) map[string]any {
	c.t.Helper()
	patch = relativeTime.ReplaceAllStringFunc(patch, absoluteTime)
	var fields map[string]any
	if err := yaml.Unmarshal([]byte("{"+patch+"}"), &fields); err != nil {
		c.t.Fatalf("%s: %v", patch, err)
	}
	return fields
}

// absoluteTime turns T+5 or T+5u into a quoted timestamp.
func absoluteTime(relative string) string {
	layout := time.RFC3339
	if strings.HasSuffix(relative, "u") {
		layout = metav1.RFC3339Micro
	}
	second, _ := strconv.Atoi(strings.Trim(relative, "T+u")) // relativeTime leaves only digits.
	return strconv.Quote(atSecond(second).Format(layout))
}

// mergePatch merges maps, replaces every other value, and removes a key that is set to null.
func mergePatch(target, patch map[string]any) {
	for key, value := range patch {
		patchMap, patchIsMap := value.(map[string]any)
		targetMap, targetIsMap := target[key].(map[string]any)
		switch {
		case patchIsMap && targetIsMap:
			mergePatch(targetMap, patchMap)
		case value == nil:
			delete(target, key)
		default:
			target[key] = value
		}
	}
}

func toJSON(t *testing.T, value any) []byte {
	t.Helper()
	body, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return body
}
