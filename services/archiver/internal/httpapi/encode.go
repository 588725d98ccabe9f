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

// encodeAnswer appends the JSON of a handler's answer, or of one of its fields, to out.
func encodeAnswer(out *bytes.Buffer, answer any) error {
	if object, ok := answer.(rawObject); ok {
		return encodeRawObject(out, object)
	}
	return encodeValue(out, answer)
}

func encodeRawObject(out *bytes.Buffer, object rawObject) error {
	out.WriteByte('{')
	for i, name := range slices.Sorted(maps.Keys(object)) {
		if i > 0 {
			out.WriteByte(',')
		}
		if err := encodeValue(out, name); err != nil {
			return err
		}
		out.WriteByte(':')

		if documents, ok := object[name].([]json.RawMessage); ok {
			writeRawArray(out, documents)
			continue
		}
		if err := encodeAnswer(out, object[name]); err != nil {
			return err
		}
	}
	out.WriteByte('}')
	return nil
}

// encodeValue appends a value as encoding/json writes it.
func encodeValue(out *bytes.Buffer, value any) error {
	if err := json.NewEncoder(out).Encode(value); err != nil {
		return err
	}
	out.Truncate(out.Len() - 1) // The encoder ends with a newline.
	return nil
}

// writeRawArray appends the documents as a JSON array, without checking them.
func writeRawArray(out *bytes.Buffer, documents []json.RawMessage) {
	out.WriteByte('[')
	for i, document := range documents {
		if i > 0 {
			out.WriteByte(',')
		}
		out.Write(document)
	}
	out.WriteByte(']')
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
