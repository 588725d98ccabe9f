package partial

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// MaxObjectBytes is client-go's limit on one event of a watch. We apply it to the items of a list too.
const MaxObjectBytes = 16 << 20

// ErrTooLarge marks an answer, or an object in one, that has more bytes than its limit.
var ErrTooLarge = errors.New("the API server sent more than the watcher reads at once")

const (
	// watchBufferBytes is large because HTTP/2 answers each read with a write, to update the flow-control window.
	watchBufferBytes = 128 << 10
	// frameHeaderBytes is the size of the big-endian length that starts a frame.
	frameHeaderBytes = 4
)

// WatchDecoder reads the body of a watch. In protobuf that is a series of frames, each with a length and then a
// metav1.WatchEvent. Some proxies answer with a series of JSON objects instead.
type WatchDecoder struct {
	body   io.Closer
	reader *bufio.Reader
	// json is set once the body has turned out to be JSON.
	json *json.Decoder
	// frame is a buffer for one frame.
	frame   []byte
	objects Decoder
}

// NewWatchDecoder returns a decoder for the body of a watch.
func NewWatchDecoder(body io.ReadCloser) *WatchDecoder {
	return &WatchDecoder{body: body, reader: bufio.NewReaderSize(body, watchBufferBytes)}
}

// Decode waits for the next event.
func (d *WatchDecoder) Decode() (watch.EventType, runtime.Object, error) {
	eventType, encoded, err := d.readEvent()
	if err != nil {
		return "", nil, err
	}
	switch eventType {
	case watch.Added, watch.Modified, watch.Deleted, watch.Bookmark, watch.Error:
		object, err := d.objects.Decode(encoded)
		return eventType, object, err
	}
	return "", nil, fmt.Errorf("the watch gave a change of type %q", eventType)
}

// IsDrained reports whether every event that had arrived by the last read has been decoded. For JSON that is not
// known, and it reports false.
func (d *WatchDecoder) IsDrained() bool { return d.json == nil && d.reader.Buffered() == 0 }

// Close closes the body.
func (d *WatchDecoder) Close() { _ = d.body.Close() }

// readEvent returns the type of the next event, and its object still encoded. That is valid until the next call.
func (d *WatchDecoder) readEvent() (watch.EventType, []byte, error) {
	if d.json != nil {
		return d.readJSONEvent()
	}
	header, err := d.reader.Peek(frameHeaderBytes)
	if err != nil {
		return "", nil, err
	}
	// No frame starts with a brace: as a length, that would be 2 GB.
	if header[0] == '{' {
		d.json = json.NewDecoder(d.reader)
		return d.readJSONEvent()
	}
	return d.readFrame(binary.BigEndian.Uint32(header))
}

func (d *WatchDecoder) readJSONEvent() (watch.EventType, []byte, error) {
	var event metav1.WatchEvent
	err := d.json.Decode(&event)
	return watch.EventType(event.Type), event.Object.Raw, err
}

// readFrame reads a frame, with its header, whose length has been peeked at.
func (d *WatchDecoder) readFrame(length uint32) (watch.EventType, []byte, error) {
	if length > MaxObjectBytes {
		return "", nil, fmt.Errorf("%w: a change of %d bytes", ErrTooLarge, length)
	}
	size := frameHeaderBytes + int(length)
	d.frame = slices.Grow(d.frame[:0], size)[:size]
	if _, err := io.ReadFull(d.reader, d.frame); err != nil {
		return "", nil, err
	}

	// A WatchEvent has its type and then a runtime.RawExtension, whose only field is the encoded object.
	eventType, rawExtension, err := firstTwoFields(d.frame[frameHeaderBytes:])
	if err != nil {
		return "", nil, err
	}
	encoded, _, err := firstTwoFields(rawExtension)
	return watch.EventType(eventType), encoded, err
}
