package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/internal/util/times"
)

// The live watcher decodes fewer fields than `taskwire replay` does, has a watch for each kind, and goes by its own
// clock. It must read the recordings in the same way all the same.
func TestRecordingsAreReadRightThroughARealAPIServer(t *testing.T) {
	t.Parallel()
	recordings := slices.Concat(corpus.Operators.LoadAll(t), corpus.Written.LoadAll(t))

	cluster, natsURL := startAPIServerAndNATS(t)
	for kind := range customKindsIn(recordings) {
		cluster.installCRDVersion(t, kind)
	}
	cluster.startWatcher(t, natsURL, "--log-lines", "0")
	start(t, "notifier", "--nats-url", natsURL, "--stuck-grace", "5s", "--scheduling-grace", "5s")
	stream := subscribe(t, natsURL)

	for _, recorded := range recordings {
		cluster.play(t, recorded, stream)
	}
	cluster.awaitCatchUp(t, stream)

	for _, recorded := range recordings {
		t.Run(recorded.Name, func(t *testing.T) { stream.awaitReading(t, recorded.Name, withOwnNodes(recorded)) })
	}
	stream.checkNoGap(t)
}

func customKindsIn(recordings []corpus.Case) map[schema.GroupVersionKind]bool {
	kinds := map[schema.GroupVersionKind]bool{}
	for _, recorded := range recordings {
		for _, item := range recorded.Items {
			if custom, isCustom := item.Object.(*unstructured.Unstructured); isCustom {
				kinds[custom.GroupVersionKind()] = true
			}
		}
	}
	return kinds
}

// play makes a recording's changes, in order and without its pauses, in a namespace that has the recording's name. It
// writes to etcd, because the API would choose new UIDs, and new times of creation and deletion.
func (c testCluster) play(t *testing.T, recorded corpus.Case, stream *inbox) {
	t.Helper()
	c.Namespace(t, recorded.Name)
	rename := renamer(recorded)
	age := time.Since(endOf(recorded)).Truncate(time.Second)

	for _, item := range recorded.Items {
		item.Object.SetResourceVersion("")
		text := string(must(json.Marshal(item.Object))(t))
		object := []byte(shiftTimes(t, rename.Replace(text), age))

		// A deletion is written first too, since a watch reports it with the last version that was stored.
		c.PutObject(t, object)
		if item.Deleted {
			c.RemoveObject(t, object)
		}

		// Without the pauses, a wait for quota could be over before the watch of Workloads has told of it.
		if waitsForQuota(item) {
			stream.awaitReading(t, recorded.Name, corpus.Reading{Reasons: recorded.Want.Reasons})
		}
	}
}

// waitsForQuota reports whether an item is a Kueue Workload for which no quota could be reserved.
func waitsForQuota(item recording.Item) bool {
	custom, isCustom := item.Object.(*unstructured.Unstructured)
	if !isCustom {
		return false
	}
	condition, isReserved := workloads.Condition(custom.Object, "QuotaReserved")
	return condition != nil && !isReserved
}

// renamer edits a recording's JSON so that it shares no namespace, UID or node with another. The Events about nodes
// stay in the namespace "default".
func renamer(recorded corpus.Case) *strings.Replacer {
	const namespaceField = `"namespace":%q`
	var oldAndNew []string
	for _, item := range recorded.Items {
		uid := string(item.Object.GetUID())
		oldAndNew = append(oldAndNew, strconv.Quote(uid), strconv.Quote(uid+"-"+recorded.Name))

		if node, isNode := item.Object.(*corev1.Node); isNode {
			oldAndNew = append(oldAndNew, strconv.Quote(node.Name), strconv.Quote(nodeOf(recorded.Name, node.Name)))
		}
		if namespace := item.Object.GetNamespace(); namespace != "" && namespace != metav1.NamespaceDefault {
			oldAndNew = append(oldAndNew,
				fmt.Sprintf(namespaceField, namespace), fmt.Sprintf(namespaceField, recorded.Name))
		}
	}
	return strings.NewReplacer(oldAndNew...)
}

// withOwnNodes returns a recording's reading, with its nodes named as they are played.
func withOwnNodes(recorded corpus.Case) corpus.Reading {
	want := recorded.Want
	want.Nodes = map[string]corpus.NodeOutcome{}
	for name, outcome := range recorded.Want.Nodes {
		want.Nodes[nodeOf(recorded.Name, name)] = outcome
	}
	return want
}

func endOf(recorded corpus.Case) time.Time {
	var end time.Time
	for _, item := range recorded.Items {
		end = times.Latest(end, item.Time)
	}
	return end
}

// timestampPattern matches a timestamp as far as its whole seconds, and timestampLayout parses that.
var timestampPattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

const timestampLayout = "2006-01-02T15:04:05"

// shiftTimes moves every timestamp in a text by the same amount, which keeps their order and the time between them.
func shiftTimes(t *testing.T, text string, by time.Duration) string {
	t.Helper()
	return timestampPattern.ReplaceAllStringFunc(text, func(timestamp string) string {
		return must(time.Parse(timestampLayout, timestamp))(t).Add(by).Format(timestampLayout)
	})
}
