package normalize

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/pkg/events"
)

var (
	t0       = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)
	relative = regexp.MustCompile(`T\+(\d+)(u?)`)
)

// scene is a cluster written as merge patches in YAML, where T+5 is five
// seconds in. After every step it checks the state against a refolded one.
type scene struct {
	t              *testing.T
	live, refolded *Core
	now            time.Time
	version        int
	objects        map[string]map[string]any
	all            []*events.Event
	notices        []string
	origin         Origin
}

func newScene(t *testing.T, configure ...func(*Config)) *scene {
	s := &scene{t: t, now: t0, objects: map[string]map[string]any{}}
	cfg := Config{Cluster: "test", Notice: func(n string) { s.notices = append(s.notices, n) }}
	for _, f := range configure {
		f(&cfg)
	}
	s.live, s.refolded = New(cfg), New(cfg)
	t.Cleanup(func() { checkSnapshot(t, s.live, s.now) })
	return s
}

func (s *scene) take(records []record.Record) {
	s.t.Helper()
	fold(s.t, s.refolded, records)
	checkSameState(s.t, s.live, s.refolded, s.now)
	for _, r := range records {
		if r.Event != nil {
			s.all = append(s.all, r.Event)
		}
	}
}

// at moves the clock on to a second.
func (s *scene) at(second int) *scene {
	s.t.Helper()
	to := t0.Add(time.Duration(second) * time.Second)
	for due := s.live.Due(); !due.IsZero() && !due.After(to); due = s.live.Due() {
		s.now = due
		s.take(s.live.Tick(due))
	}
	s.now = to
	return s
}

func (s *scene) parse(text string) map[string]any {
	s.t.Helper()
	text = relative.ReplaceAllStringFunc(text, func(m string) string {
		seconds, _ := strconv.Atoi(strings.Trim(m, "T+u"))
		layout := time.RFC3339
		if strings.HasSuffix(m, "u") {
			layout = "2006-01-02T15:04:05.000000Z"
		}
		return `"` + t0.Add(time.Duration(seconds)*time.Second).Format(layout) + `"`
	})
	var doc map[string]any
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &doc); err != nil {
		s.t.Fatalf("%s: %v", text, err)
	}
	return doc
}

func merge(into, patch map[string]any) {
	for key, value := range patch {
		inner, isMap := value.(map[string]any)
		if have, ok := into[key].(map[string]any); ok && isMap {
			merge(have, inner)
		} else if into[key] = value; value == nil {
			delete(into, key)
		}
	}
}

// apply patches "apiVersion Kind name", which it creates if need be with the name as its UID.
func (s *scene) apply(what, patch string) *scene {
	s.t.Helper()
	return s.observe(what, patch, false)
}

func (s *scene) delete(what string) *scene {
	s.t.Helper()
	s.observe(what, "", true)
	delete(s.objects, what)
	return s
}

func (s *scene) observe(what, patch string, deleted bool) *scene {
	s.t.Helper()
	if s.objects[what] == nil {
		var apiVersion, kind, name string
		_, _ = fmt.Sscan(what, &apiVersion, &kind, &name)
		s.objects[what] = s.parse(fmt.Sprintf("apiVersion: %s, kind: %s, metadata: {name: %q, uid: %[3]q, namespace: ml, creationTimestamp: %q}", apiVersion, kind, name, s.now.Format(time.RFC3339)))
		if kind == "Pod" {
			merge(s.objects[what], s.parse("spec: {nodeName: n1, restartPolicy: Never, containers: [{name: main, image: 'app:1'}]}, status: {phase: Pending}"))
		}
	}
	s.version++
	merge(s.objects[what], s.parse(patch))
	merge(s.objects[what], s.parse(fmt.Sprintf(`metadata: {resourceVersion: "%d"}`, s.version)))
	raw, _ := json.Marshal(s.objects[what])
	var item recording.Item
	if err := recording.Read(what, strings.NewReader(string(raw)), func(found recording.Item) { item = found }); err != nil {
		s.t.Fatal(err)
	}
	s.take(s.live.Observe(Observation{Object: item.Object, Deleted: deleted, Origin: s.origin}, s.now))
	return s
}

func (s *scene) pod(name, patch string) *scene {
	s.t.Helper()
	return s.apply("v1 Pod "+name, patch)
}

// event applies a Warning about a pod, unless the patch says otherwise.
func (s *scene) event(name, pod, patch string) *scene {
	s.t.Helper()
	what := "v1 Event " + name
	if s.objects[what] == nil {
		s.objects[what] = s.parse(fmt.Sprintf("apiVersion: v1, kind: Event, type: Warning, metadata: {name: %s, uid: %[1]s, namespace: ml}, involvedObject: {kind: Pod, namespace: ml, name: %s, uid: %[2]s}", name, pod))
	}
	return s.apply(what, patch)
}

func ownedBy(owner string) string {
	var apiVersion, kind, name string
	_, _ = fmt.Sscan(owner, &apiVersion, &kind, &name)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %[3]s, controller: true}]", apiVersion, kind, name)
}

const running = "status: {phase: Running, containerStatuses: [{name: main, state: {running: {startedAt: T+1}}}]}"

// exited is the containerStatuses of a main container that ran from T+1.
func exited(reason string, code, at int) string {
	return fmt.Sprintf("containerStatuses: [{name: main, state: {terminated: {reason: %s, exitCode: %d, startedAt: T+1, finishedAt: T+%d}}}]", reason, code, at)
}

func failedAt(second int) string {
	return "status: {phase: Failed, " + exited("Error", 1, second) + "}"
}

func succeededAt(second int) string {
	return "status: {phase: Succeeded, " + exited("Completed", 0, second) + "}"
}

func (s *scene) about(kind events.Kind, name string) (found []*events.Event) {
	for _, e := range s.all {
		if e.Type.Kind() == kind && e.Name() == name {
			found = append(found, e)
		}
	}
	return found
}

func (s *scene) last(kind events.Kind, name string) events.Data {
	s.t.Helper()
	found := s.about(kind, name)
	if len(found) == 0 {
		s.t.Fatalf("nothing was said of %s %s", kind, name)
	}
	return found[len(found)-1].Data
}

// want compares "state cause fault" with the last word on a pod or a task.
func (s *scene) want(kind events.Kind, name, want string) events.Data {
	s.t.Helper()
	d := s.last(kind, name)
	got := string(d.Task.State)
	if kind == events.KindPod {
		got = string(d.Pod.State)
	}
	if d.Cause != nil {
		got += fmt.Sprint(" ", d.Cause.Code, " ", d.Cause.Fault)
	}
	if got != want {
		s.t.Errorf("%s %s is %q, want %q (%+v)", kind, name, got, want, d.Cause)
	}
	return d
}

// wantVerbs compares all that was said of something, but for updates.
func (s *scene) wantVerbs(kind events.Kind, name, want string) {
	s.t.Helper()
	var verbs []string
	for _, e := range s.about(kind, name) {
		if e.Type.Verb() != "updated" {
			verbs = append(verbs, e.Type.Verb())
		}
	}
	equal(s.t, strings.Join(verbs, " "), want)
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

const (
	thePod  = events.KindPod
	theTask = events.KindTask
)
