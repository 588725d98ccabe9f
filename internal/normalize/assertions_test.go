package normalize

// This file holds the ways to read and check what a fakeCluster's Core has published.

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// equal compares two values as they print, so want may be a string such as "[a b]".
func equal(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// wantContains checks that a text includes another.
func wantContains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%.300q does not contain %q", text, want)
	}
}

// wantNotInJSON checks that a text, such as a secret, appears nowhere in a value's JSON.
func wantNotInJSON(t *testing.T, value any, unwanted string) {
	t.Helper()
	if body := toJSON(t, value); strings.Contains(string(body), unwanted) {
		t.Errorf("%q appears in %.2000s", unwanted, body)
	}
}

// eventsAbout returns the events published about an object, oldest first.
func (c *fakeCluster) eventsAbout(kind events.Kind, name string) []*events.Event {
	var found []*events.Event
	for _, event := range c.published {
		if event.Type.Kind() == kind && event.Name() == name {
			found = append(found, event)
		}
	}
	return found
}

// latest returns the data of the newest event about an object.
func (c *fakeCluster) latest(kind events.Kind, name string) events.Data {
	c.t.Helper()
	found := c.eventsAbout(kind, name)
	if len(found) == 0 {
		c.t.Fatalf("nothing was published about %s %s", kind, name)
	}
	return found[len(found)-1].Data
}

// wantPod checks the newest event about a pod, and returns its data. want is the pod's
// state, followed by the code and the fault of its cause if it has one: "running", or
// "failed oom_killed user".
func (c *fakeCluster) wantPod(name, want string) events.Data {
	c.t.Helper()
	data := c.latest(events.KindPod, name)
	if got := stateAndCause(data.Pod.State, data.Cause); got != want {
		c.t.Errorf("pod %s is %q, want %q (%+v)", name, got, want, data.Cause)
	}
	return data
}

// wantTask is wantPod for a task.
func (c *fakeCluster) wantTask(name, want string) events.Data {
	c.t.Helper()
	data := c.latest(events.KindTask, name)
	if got := stateAndCause(data.Task.State, data.Cause); got != want {
		c.t.Errorf("task %s is %q, want %q (%+v)", name, got, want, data.Cause)
	}
	return data
}

func stateAndCause(state events.State, cause *events.Cause) string {
	if cause == nil {
		return string(state)
	}
	return fmt.Sprintf("%s %s %s", state, cause.Code, cause.Fault)
}

// wantVerbs checks the verbs of all the events about an object, leaving out "updated".
func (c *fakeCluster) wantVerbs(kind events.Kind, name, want string) {
	c.t.Helper()
	var verbs []string
	for _, event := range c.eventsAbout(kind, name) {
		if verb := event.Type.Verb(); verb != "updated" {
			verbs = append(verbs, verb)
		}
	}
	equal(c.t, strings.Join(verbs, " "), want)
}
