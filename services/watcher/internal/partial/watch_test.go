package partial

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

func protobufFrame(eventType watch.EventType, object runtime.Object) []byte {
	event := &metav1.WatchEvent{Type: string(eventType), Object: runtime.RawExtension{Raw: encode(object)}}
	message := must(event.Marshal())
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)
}

func jsonLine(eventType watch.EventType, object runtime.Object) []byte {
	return append(must(json.Marshal(map[string]any{"type": eventType, "object": object})), '\n')
}

// readEvents decodes a watch's body up to the first error. It describes each event like "ADDED a" or "ERROR 410".
func readEvents(body []byte) ([]string, error) {
	decoder := NewWatchDecoder(io.NopCloser(bytes.NewReader(body)))
	var events []string
	for {
		eventType, object, err := decoder.Decode()
		if err != nil {
			return events, err
		}
		if status, ok := object.(*metav1.Status); ok {
			events = append(events, fmt.Sprintf("%s %d", eventType, status.Code))
		} else {
			events = append(events, fmt.Sprintf("%s %s", eventType, object.(*corev1.Pod).Name))
		}
	}
}

func TestAWatchIsReadInEitherEncoding(t *testing.T) {
	expired := &metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Code: 410}
	encodings := []struct {
		name   string
		encode func(watch.EventType, runtime.Object) []byte
	}{
		{name: "protobuf", encode: protobufFrame},
		{name: "JSON", encode: jsonLine},
	}
	for _, encoding := range encodings {
		t.Run(encoding.name, func(t *testing.T) {
			body := slices.Concat(
				encoding.encode(watch.Added, samplePod("a")),
				encoding.encode(watch.Deleted, samplePod("b")),
				encoding.encode(watch.Error, expired),
			)

			events, err := readEvents(body)
			if !errors.Is(err, io.EOF) || !slices.Equal(events, []string{"ADDED a", "DELETED b", "ERROR 410"}) {
				t.Errorf("read %v, and then %v", events, err)
			}

			events, err = readEvents(body[:len(body)-5])
			if !errors.Is(err, io.ErrUnexpectedEOF) || len(events) != 2 {
				t.Errorf("of a body that is cut short, read %v, and then %v", events, err)
			}
		})
	}
}

func FuzzWatchDecoder(f *testing.F) {
	f.Add(protobufFrame(watch.Added, samplePod("a")))
	f.Add([]byte("<html>Bad Gateway</html>"))
	f.Add([]byte{0, 0, 0, 2, 0x12, 0x7f}) // a field that is longer than its frame
	f.Fuzz(func(t *testing.T, body []byte) {
		_, object, err := NewWatchDecoder(io.NopCloser(bytes.NewReader(body))).Decode()
		if err == nil && object == nil {
			t.Fatal("neither an object nor an error")
		}
	})
}
