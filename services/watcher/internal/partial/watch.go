package partial

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// maxFrame is client-go's limit on one change.
const maxFrame = 16 << 20

// changes reads a watch's body: frames of a length and a metav1.WatchEvent.
type changes struct {
	body    io.Closer
	from    *bufio.Reader
	json    *json.Decoder // set if the answer turns out to be JSON
	frame   []byte
	objects Decoder
}

// Changes reads the body of a watch.
func Changes(body io.ReadCloser) watch.Decoder {
	return &changes{body: body, from: bufio.NewReaderSize(body, 128<<10)} // HTTP/2 answers each read with a write.
}

func (c *changes) Decode() (watch.EventType, runtime.Object, error) {
	verb, body, err := c.next()
	if err != nil {
		return "", nil, err
	}
	if !slices.Contains([]watch.EventType{watch.Added, watch.Modified, watch.Deleted, watch.Bookmark, watch.Error}, verb) {
		return "", nil, fmt.Errorf("the watch gave a change of type %q", verb)
	}
	object, err := c.objects.Decode(body)
	return verb, object, err
}

func (c *changes) next() (verb watch.EventType, object []byte, err error) {
	var head []byte
	if c.json == nil {
		if head, err = c.from.Peek(4); err != nil {
			return "", nil, err
		}
		if head[0] == '{' { // As a length, it would be 2 GB.
			c.json = json.NewDecoder(c.from)
		}
	}
	if c.json != nil {
		var change metav1.WatchEvent
		err := c.json.Decode(&change)
		return watch.EventType(change.Type), change.Object.Raw, err
	}

	size := binary.BigEndian.Uint32(head)
	if size > maxFrame {
		return "", nil, fmt.Errorf("the watch gave a change of %d bytes", size)
	}
	c.frame = slices.Grow(c.frame[:0], 4+int(size))[:4+size]
	if _, err := io.ReadFull(c.from, c.frame); err != nil {
		return "", nil, err
	}
	name, extension, err := firstTwo(c.frame[4:])
	if err == nil {
		object, _, err = firstTwo(extension)
	}
	return watch.EventType(name), object, err
}

func (c *changes) Close() { _ = c.body.Close() }
