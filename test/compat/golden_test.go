package compat

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
)

const (
	goldenPath = "testdata/events.jsonl"
	// recorded is the cluster of the events that come from the recordings.
	recorded = "recorded"
)

var replayed []events.Event

// published is what this build makes of the recordings, and a sample of every type.
func published(t *testing.T) (all []events.Event) {
	t.Helper()
	if replayed != nil {
		return replayed
	}
	collect := func(e *events.Event) { all = append(all, must(events.Decode(must(json.Marshal(e))(t)))(t)) }
	for _, set := range []corpus.Set{corpus.Kubelet, corpus.Operators} {
		for _, recording := range set.LoadAll(t) {
			player := replay.New(normalize.Config{Cluster: recorded}, alerting.Defaults, collect)
			player.Play(recording.Items)
			player.Finish()
		}
	}
	for _, typ := range valuesOf(load(t, eventsPackage), "Type") {
		all = append(all, eventstest.Sample(events.Type(typ)))
	}
	replayed = all
	return all
}

func asJSON(t *testing.T, body []byte) (value any) {
	t.Helper()
	must(0, json.Unmarshal(body, &value))(t)
	return value
}

// fieldsOf lists the paths of an event's fields, like .data.pod.containers.name.
func fieldsOf(t *testing.T, e events.Event) map[string]bool {
	paths := map[string]bool{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		paths[path] = true
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				walk(path+"."+key, inner)
			}
		case []any:
			for _, inner := range value {
				walk(path, inner)
			}
		}
	}
	walk("", asJSON(t, must(json.Marshal(e))(t)))
	return paths
}

func TestEveryTypeHasAGoldenEvent(t *testing.T) {
	lines, fullest := readLines(t, goldenPath), map[events.Type]events.Event{}
	for _, e := range published(t) {
		if best, ok := fullest[e.Type]; !ok || e.Data.Cluster == recorded && len(fieldsOf(t, e)) > len(fieldsOf(t, best)) {
			fullest[e.Type] = e
		}
	}
	for _, line := range lines {
		delete(fullest, must(events.Decode([]byte(line)))(t).Type)
	}
	missing := slices.Sorted(maps.Keys(fullest))
	if *update {
		for _, typ := range missing {
			lines = append(lines, string(must(json.Marshal(fullest[typ]))(t)))
		}
		writeLines(t, goldenPath, lines)
	} else if len(missing) > 0 {
		t.Errorf("there is no golden event of %s: run go test ./test/compat -update", missing)
	}
}

func TestGoldenEventsAreReadAndWrittenAsTheyWere(t *testing.T) {
	for _, line := range readLines(t, goldenPath) {
		e := must(events.Decode([]byte(line)))(t)
		if diff := cmp.Diff(asJSON(t, []byte(line)), asJSON(t, must(json.Marshal(e))(t))); diff != "" {
			t.Errorf("%s has changed (-golden +now):\n%s", e.Type, diff)
		}
	}
}

// Subscribers drop repeats by id, so an upgrade must not give a change a new one.
func TestTheRecordingsStillGiveTheGoldenFieldsAndIDs(t *testing.T) {
	fields, ids := map[events.Type]map[string]bool{}, map[string]bool{}
	for _, e := range published(t) {
		if e.Data.Cluster == recorded {
			own := fieldsOf(t, e)
			maps.Copy(own, fields[e.Type])
			fields[e.Type], ids[e.ID] = own, true
		}
	}
	for _, line := range readLines(t, goldenPath) {
		golden := must(events.Decode([]byte(line)))(t)
		if golden.Data.Cluster != recorded {
			continue
		}
		for path := range fieldsOf(t, golden) {
			if !fields[golden.Type][path] {
				t.Errorf("no %s has %s any more", golden.Type, path)
			}
		}
		// Which small changes are worth an update is not a promise.
		if !ids[golden.ID] && golden.Type.Verb() != "updated" {
			t.Errorf("%s of %s no longer has the id %s", golden.Type, golden.Subject, golden.ID)
		}
	}
}

func TestEveryEventIsValidToTheSchemaAndTheCloudEventsSDK(t *testing.T) {
	check, bodies := schemaCheck(t), readLines(t, goldenPath)
	for _, e := range published(t) {
		bodies = append(bodies, string(must(json.Marshal(e))(t)))
	}
	types := map[events.Type]bool{}
	for _, body := range bodies {
		ours := must(events.Decode([]byte(body)))(t)
		if err := check([]byte(body)); err != nil {
			t.Errorf("the schema refuses %s of %s: %v", ours.Type, ours.Subject, err)
		}
		var theirs cloudevents.Event
		var data events.Data
		must(0, json.Unmarshal([]byte(body), &theirs))(t)
		must(0, theirs.DataAs(&data))(t)
		if err := theirs.Validate(); err != nil {
			t.Errorf("the SDK refuses %s of %s: %v", ours.Type, ours.Subject, err)
		}
		read := events.Event{
			SpecVersion: theirs.SpecVersion(), ID: theirs.ID(), Source: theirs.Source(), Type: events.Type(theirs.Type()),
			Subject: theirs.Subject(), Time: theirs.Time(), DataContentType: theirs.DataContentType(), Data: data,
		}
		if diff := cmp.Diff(ours, read); diff != "" {
			t.Errorf("the SDK reads %s otherwise:\n%s", ours.Type, diff)
		}
		types[ours.Type] = true
	}
	t.Logf("checked %d events of %d types", len(bodies), len(types))
}
