package archiver_test

// This file has a client of the event stream.

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// streamTimeout limits a whole stream, so that a test that waits for too much fails.
const streamTimeout = 3 * time.Minute

// follower is one request for the event stream.
type follower struct {
	t        *testing.T
	response *http.Response
	lines    *bufio.Reader
	// cursor is the last id that has been read.
	cursor string
}

// streamBlock has the fields of one block of the stream, by name. A comment has the name "".
type streamBlock map[string]string

// follow opens a stream. Each header is written "Name: value".
func (r *replica) follow(query string, headers ...string) *follower {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), streamTimeout)
	r.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url+api.StreamPath+"?"+query, nil)
	must(r.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	must(r.t, err)
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return &follower{t: r.t, response: response, lines: bufio.NewReader(response.Body)}
}

// resume opens a stream that goes on from a cursor.
func (r *replica) resume(cursor, query string) *follower {
	r.t.Helper()
	return r.follow(query, "Last-Event-ID: "+cursor)
}

// presentCursor returns the cursor of a list's position.
func (r *replica) presentCursor() string {
	r.t.Helper()
	var page api.List[api.Task]
	r.get(api.TasksPath, &page)
	return page.Position.Cursor
}

// nextBlock returns nil at the end of the stream.
func (f *follower) nextBlock() streamBlock {
	f.t.Helper()
	if f.response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(f.lines)
		f.t.Fatalf("the stream was refused: %s", body)
	}
	block := streamBlock{}
	for {
		line, err := f.lines.ReadString('\n')
		if err == io.EOF && line == "" {
			return nil
		}
		must(f.t, err)
		if line == "\n" {
			return block
		}
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		block[name] = value
		if name == "id" {
			f.cursor = value
		}
	}
}

// next describes the next block that has data: an event by its object's name, a notice like "<gap>", and an error
// like "<Gone>". The end of the stream is "<end>".
func (f *follower) next() string {
	f.t.Helper()
	for {
		block := f.nextBlock()
		switch {
		case block == nil:
			return "<end>"
		case block["data"] == "":
			continue
		case block["event"] == "error":
			var apiErr api.Error
			must(f.t, json.Unmarshal([]byte(block["data"]), &apiErr))
			return "<" + http.StatusText(apiErr.Status) + ">"
		case block["event"] != "":
			return "<" + block["event"] + ">"
		}

		var e api.Event
		must(f.t, json.Unmarshal([]byte(block["data"]), &e))
		// The archiver reports its own gaps at a moment that no test can know.
		if e.Data.Watcher == nil {
			return e.Name()
		}
	}
}

// want checks what comes next, as next describes it, with spaces between.
func (f *follower) want(want string) {
	f.t.Helper()
	var got []string
	for _, expected := range strings.Fields(want) {
		got = append(got, f.next())
		if got[len(got)-1] != expected {
			f.t.Fatalf("the stream gave %.300q, want %.300q", strings.Join(got, " "), want)
		}
	}
}

// wantRefusal checks the status of the answer, and that its error has some words.
func (f *follower) wantRefusal(status int, words string) {
	f.t.Helper()
	target := f.response.Request.URL.RawQuery
	if f.response.StatusCode != status {
		f.t.Fatalf("?%s gave %d, want %d", target, f.response.StatusCode, status)
	}
	var apiErr api.Error
	must(f.t, json.NewDecoder(f.lines).Decode(&apiErr))
	if !strings.Contains(apiErr.Error(), words) {
		f.t.Errorf("?%s gave %q, which lacks %q", target, apiErr.Error(), words)
	}
}
