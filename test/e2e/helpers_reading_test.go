package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

// nodeOf names a node that counts as a part of a namespace's reading.
func nodeOf(namespace, name string) string { return namespace + "." + name }

// inNamespace returns the events about one namespace and its nodes that have arrived so far, in order.
func (in *inbox) inNamespace(namespace string) []*events.Event {
	var found []*events.Event
	for _, event := range in.find(anyType, anySubject) {
		isAboutItsNode := event.Data.Namespace == "" && strings.HasPrefix(event.Subject, nodeOf(namespace, ""))
		if event.Data.Namespace == namespace || isAboutItsNode {
			found = append(found, &event)
		}
	}
	return found
}

// awaitReading waits until the events and the alerts of a namespace are as a reading says.
func (in *inbox) awaitReading(t *testing.T, namespace string, want corpus.Reading) {
	t.Helper()
	testenv.Eventually(t, "the reading of "+namespace, func() error {
		published := in.inNamespace(namespace)
		found := &errorList{TB: t, errors: want.Differences(published)}
		want.CheckAlerts(found, published)
		if len(found.errors) > 0 {
			return errors.New(strings.Join(found.errors, "\n"))
		}
		return nil
	})
}

// errorList collects a check's errors instead of failing the test, so that the check can be tried again.
type errorList struct {
	testing.TB
	errors []string
}

func (l *errorList) Errorf(format string, args ...any) {
	l.errors = append(l.errors, fmt.Sprintf(format, args...))
}

// awaitCatchUp fails one more pod, and waits for its alert. By then the watcher and the notifier have dealt with every
// earlier change to a pod, so a test can check that something was not published.
func (c testCluster) awaitCatchUp(t *testing.T, stream *inbox) {
	t.Helper()
	c.startPod(t, podOptions{name: "last"})
	c.EndPod(t, "ml", "last", "Error", 1)
	stream.await(t, events.AlertOpened, "ml/last")
}
