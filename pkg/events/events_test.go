package events

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
)

// failedPodJSON is the event of failedPod as it is published.
const failedPodJSON = `{"specversion":"1.0","id":"1f","source":"/clusters/prod","type":"taskwire.pod.failed",` +
	`"subject":"ml/llm-0","time":"2026-12-25T03:12:09Z","datacontenttype":"application/json",` +
	`"data":{"cluster":"prod","namespace":"ml","observedAt":"2026-12-25T03:12:09.412Z","revision":6,` +
	`"task":{"id":"t","apiVersion":"batch/v1","kind":"Job","name":"llm","attempt":1},` +
	`"pod":{"uid":"p","name":"llm-0","state":"failed","rank":0,"requests":{"memory":68719476736},"containers":[]},` +
	`"cause":{"code":"oom_killed","fault":"user","summary":"Out of memory.","exitCode":137}}}`

func failedPod() Event {
	failedAt := time.Date(2026, 12, 25, 3, 12, 9, 0, time.UTC)
	return New("1f", PodFailed, failedAt, Data{
		Cluster:    "prod",
		Namespace:  "ml",
		ObservedAt: failedAt.Add(412 * time.Millisecond),
		Revision:   6,
		Task:       &Task{TaskRef: TaskRef{ID: "t", APIVersion: "batch/v1", Kind: "Job", Name: "llm", Attempt: 1}},
		Pod: &Pod{
			UID:        "p",
			Name:       "llm-0",
			State:      StateFailed,
			Rank:       new(0),
			Requests:   map[string]float64{"memory": 64 << 30},
			Containers: []Container{},
		},
		Cause: &Cause{Code: CauseOOMKilled, Fault: FaultUser, Summary: "Out of memory.", ExitCode: new(137)},
	})
}

func TestWireFormat(t *testing.T) {
	got, err := json.Marshal(failedPod())
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != failedPodJSON {
		t.Errorf("got  %s\nwant %s", got, failedPodJSON)
	}
}

func TestSubjects(t *testing.T) {
	pod := failedPod()
	node := New("1", NodeReady, time.Now(), Data{Cluster: "prod", Node: &Node{Name: "gpu.example.com"}})

	tests := []struct{ name, got, want string }{
		{name: "a namespaced object", got: pod.NATSSubject(), want: "taskwire.prod.ml.pod.failed"},
		{name: "a cluster-wide object", got: node.NATSSubject(), want: "taskwire.prod._.node.ready"},
		{name: "empty fields", got: Of(PodFailed).Subject(), want: "taskwire.*.*.pod.failed"},
		{name: "special characters", got: Filter{Namespace: "a.b *>\n"}.Subject(), want: "taskwire.*.a_b____.*.*"},
	}
	for _, test := range tests {
		if test.got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, test.got, test.want)
		}
	}
}

// decodeEdited decodes failedPodJSON with one piece of its text replaced.
func decodeEdited(from, to string) error {
	_, err := Decode([]byte(strings.Replace(failedPodJSON, from, to, 1)))
	return err
}

func TestDecodeAcceptsEventsOfANewerRelease(t *testing.T) {
	if err := decodeEdited(`"revision":6`, `"revision":6,"aFieldFromTheFuture":[1]`); err != nil {
		t.Errorf("an unknown field was refused: %v", err)
	}
	if err := decodeEdited("pod.failed", "volume.resized"); err != nil {
		t.Errorf("an unknown kind was refused: %v", err)
	}
}

func TestDecodeRefusesMalformedEvents(t *testing.T) {
	tests := []struct{ name, from, to, wantErr string }{
		{name: "no object for the kind", from: "pod.failed", to: "node.ready", wantErr: "data.node is missing"},
		{name: "no id", from: `"id":"1f"`, to: `"id":""`, wantErr: "id is missing"},
		{name: "not a Taskwire type", from: "taskwire.pod", to: "other.pod", wantErr: "type is not"},
		{name: "text for a number", from: `"revision":6`, to: `"revision":"six"`, wantErr: "revision"},
		{name: "truncated", from: "}}}", to: "}", wantErr: "unexpected end"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			err := decodeEdited(test.from, test.to)
			if !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got %v, want ErrMalformed with %q", err, test.wantErr)
			}
		})
	}
}
