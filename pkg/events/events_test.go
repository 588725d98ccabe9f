package events

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
)

func failedPod() Event {
	at := time.Date(2026, 12, 25, 3, 12, 9, 0, time.UTC)
	return New("1f", PodFailed, at, Data{
		Cluster: "prod", Namespace: "ml", ObservedAt: at.Add(412 * time.Millisecond), Revision: 6,
		Task:  &Task{TaskRef: TaskRef{ID: "t", APIVersion: "batch/v1", Kind: "Job", Name: "llm", Attempt: 1}},
		Pod:   &Pod{UID: "p", Name: "llm-0", State: StateFailed, Rank: new(0), Requests: map[string]float64{"memory": 64 << 30}, Containers: []Container{}},
		Cause: &Cause{Code: CauseOOMKilled, Fault: FaultUser, Summary: "Out of memory.", ExitCode: new(137)},
	})
}

func TestTheWireFormat(t *testing.T) {
	const want = `{"specversion":"1.0","id":"1f","source":"/clusters/prod","type":"taskwire.pod.failed","subject":"ml/llm-0",` +
		`"time":"2026-12-25T03:12:09Z","datacontenttype":"application/json","data":{"cluster":"prod","namespace":"ml",` +
		`"observedAt":"2026-12-25T03:12:09.412Z","revision":6,"task":{"id":"t","apiVersion":"batch/v1","kind":"Job","name":"llm","attempt":1},` +
		`"pod":{"uid":"p","name":"llm-0","state":"failed","rank":0,"requests":{"memory":68719476736},"containers":[]},` +
		`"cause":{"code":"oom_killed","fault":"user","summary":"Out of memory.","exitCode":137}}}`
	if got, _ := json.Marshal(failedPod()); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSubjects(t *testing.T) {
	pod, node := failedPod(), New("1", NodeReady, time.Now(), Data{Cluster: "prod", Node: &Node{Name: "gpu.example.com"}})
	for got, want := range map[string]string{
		pod.NATSSubject():                       "taskwire.prod.ml.pod.failed",
		node.NATSSubject():                      "taskwire.prod._.node.ready",
		Of(PodFailed).Subject():                 "taskwire.*.*.pod.failed",
		Filter{Namespace: "a.b *>\n"}.Subject(): "taskwire.*.a_b____.*.*",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDecode(t *testing.T) {
	good, _ := json.Marshal(failedPod())
	for _, tc := range []struct{ old, new, problem string }{
		{`"revision":6`, `"revision":6,"aFieldFromTheFuture":[1]`, ""},
		{"pod.failed", "volume.resized", ""},
		{"pod.failed", "node.ready", "data.node is missing"},
		{`"id":"1f"`, `"id":""`, "id is missing"},
		{"taskwire.pod", "other.pod", "type is not"},
		{`"revision":6`, `"revision":"six"`, "revision"},
		{"}}}", "}", "unexpected end"},
	} {
		_, err := Decode([]byte(strings.Replace(string(good), tc.old, tc.new, 1)))
		if (err == nil) != (tc.problem == "") || err != nil && (!errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), tc.problem)) {
			t.Errorf("%s: got %v, want %q", tc.new, err, tc.problem)
		}
	}
}
