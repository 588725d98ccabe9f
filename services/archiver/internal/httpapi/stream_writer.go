package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// pageSendTimeout is how long a follower has to take a page, before it is dropped.
	pageSendTimeout = 10 * time.Second
	// reconnectDelay is how long a browser is asked to wait before it connects again.
	reconnectDelay = time.Second
)

func setStreamHeaders(header http.Header) {
	header.Set("Content-Type", "text/event-stream")
	// These keep proxies from holding events back, to compress them or, in nginx, to fill a buffer.
	header.Set("Cache-Control", "no-store, no-transform")
	header.Set("X-Accel-Buffering", "no")
}

// eventWriter writes Server-Sent Events. A block that has an id and no data is no event: it only moves the cursor
// that the client will send back.
type eventWriter struct{ w http.ResponseWriter }

// sendStart gives the follower a cursor at once, so that it can resume even if no event ever comes.
func (out eventWriter) sendStart(start store.LogCursor) error {
	return out.send(func() { out.printf("retry: %d\nid: %s\n\n", reconnectDelay.Milliseconds(), start) })
}

// sendPage sends a page's events and its notice. An empty page is a keep-alive, which also moves the cursor past the
// events that the follower did not ask for.
func (out eventWriter) sendPage(page store.LogPage) error {
	return out.send(func() {
		for _, e := range page.Events {
			// Formatting the event would copy it, and a slow follower would hold on to that copy.
			out.printf("id: %s\ndata: ", e.Cursor)
			_, _ = out.w.Write(e.JSON)
			out.printf("\n\n")
		}
		if page.Notice != nil {
			out.printf("event: %s\nid: %s\ndata: %s\n\n", page.Notice.Kind, page.Next, noticeJSON(page))
		}
		if page.IsEmpty() {
			out.printf(": keep-alive\nid: %s\n\n", page.Next)
		}
	})
}

// noticeJSON returns a page's notice as a CloudEvent.
func noticeJSON(page store.LogPage) []byte {
	document, _ := json.Marshal(map[string]any{ // Strings and a recent time always encode.
		"specversion":     "1.0",
		"id":              strconv.FormatInt(page.Next.Segment, 16),
		"source":          "/archive",
		"type":            "taskwire.archive." + page.Notice.Kind,
		"time":            page.Notice.At.UTC(),
		"datacontenttype": "application/json",
		"data":            map[string]string{"reason": page.Notice.Reason},
	})
	return document
}

func (out eventWriter) sendError(apiErr *api.Error) error {
	document, _ := json.Marshal(apiErr) // Strings and a number always encode.
	return out.send(func() { out.printf("event: error\ndata: %s\n\n", document) })
}

// send calls write, and flushes what it wrote. Its deadline replaces the server's, which is for a whole answer.
func (out eventWriter) send(write func()) error {
	controller := http.NewResponseController(out.w)
	if err := controller.SetWriteDeadline(time.Now().Add(pageSendTimeout)); err != nil {
		return err
	}
	write()
	if err := controller.Flush(); err != nil {
		return err
	}
	// The answer's end must still be written after a long silence.
	return controller.SetWriteDeadline(time.Now().Add(keepAliveInterval + pageSendTimeout))
}

// printf ignores a failure, which the flush then reports.
func (out eventWriter) printf(format string, args ...any) { _, _ = fmt.Fprintf(out.w, format, args...) }
