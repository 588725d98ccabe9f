package httpapi

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/pkg/events"
)

// rawObject is a JSON object whose fields of type []json.RawMessage are sent just
// as Postgres wrote them.
//
// encoding/json would validate and compact each of those documents. For the 2.7 MB
// of the largest task in `make bench BENCH=Queries` that takes 17 ms of CPU, of the
// 50 ms that the whole answer may take. Copying them takes 0.3 ms.
type rawObject map[string]any

// splitObject returns the fields of a JSON object, so that more can be added.
func splitObject(document json.RawMessage) (rawObject, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(document, &fields); err != nil {
		return nil, err
	}
	object := rawObject{}
	for name, value := range fields {
		object[name] = value
	}
	return object, nil
}

// body is an answer in pieces. They are never joined, so a large answer is in memory only once.
type body struct {
	contentType string
	pieces      [][]byte
	size        int
}

func (b *body) add(piece []byte) {
	b.pieces = append(b.pieces, piece)
	b.size += len(piece)
}

// encodeAnswer returns the body for a handler's answer.
func encodeAnswer(answer any) (*body, error) {
	if file, isFile := answer.(csvFile); isFile {
		out := &body{contentType: "text/csv; charset=utf-8"}
		out.add(file)
		return out, nil
	}

	out := &body{contentType: "application/json"}
	err := out.addJSON(answer)
	out.add([]byte("\n"))
	return out, err
}

func (b *body) addJSON(value any) error {
	switch value := value.(type) {
	case rawObject:
		return b.addRawObject(value)
	case []json.RawMessage:
		b.addRawArray(value)
		return nil
	}
	document, err := json.Marshal(value)
	b.add(document)
	return err
}

// comma is shared, since it stands between thousands of documents.
var comma = []byte(",")

func (b *body) addRawObject(object rawObject) error {
	b.add([]byte("{"))
	for i, name := range slices.Sorted(maps.Keys(object)) {
		if i > 0 {
			b.add(comma)
		}
		if err := b.addJSON(name); err != nil {
			return err
		}
		b.add([]byte(":"))
		if err := b.addJSON(object[name]); err != nil {
			return err
		}
	}
	b.add([]byte("}"))
	return nil
}

// addRawArray adds the documents as a JSON array, without checking them.
func (b *body) addRawArray(documents []json.RawMessage) {
	b.add([]byte("["))
	for i, document := range documents {
		if i > 0 {
			b.add(comma)
		}
		b.add(document)
	}
	b.add([]byte("]"))
}

// encodeBriefPods returns the JSON of each pod of a brief detail. Package eventjson writes
// the larger part of it, since reflection would take a third of the time of the 1,000-pod
// page in `make bench BENCH=Queries`.
func encodeBriefPods(pods []api.Pod) ([]json.RawMessage, error) {
	// rest has the fields that a brief [api.Pod] adds to an [events.Pod].
	type rest struct {
		Cluster   string        `json:"cluster"`
		Namespace string        `json:"namespace,omitempty"`
		Attempt   int           `json:"attempt"`
		Cause     *events.Cause `json:"cause,omitempty"`
	}

	documents := make([]json.RawMessage, len(pods))
	var buf []byte
	for i := range pods {
		pod := &pods[i]
		var err error
		if buf, err = eventjson.AppendPod(buf[:0], &pod.Pod); err != nil {
			return nil, err
		}

		// The second object overwrites the first's closing brace, and its opening one becomes a comma.
		joint := len(buf) - 1
		more := rest{Cluster: pod.Cluster, Namespace: pod.Namespace, Attempt: pod.Attempt, Cause: pod.Cause}
		if buf, err = eventjson.AppendValue(buf[:joint], &more); err != nil {
			return nil, err
		}
		buf[joint] = ','
		documents[i] = bytes.Clone(buf)
	}
	return documents, nil
}
