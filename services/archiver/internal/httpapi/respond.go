package httpapi

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// queryTimeout limits a handler, and sendTimeout the sending of its answer.
	queryTimeout = 10 * time.Second
	sendTimeout  = 30 * time.Second
)

// handler answers a request with a csvFile, or else a value to send as JSON. Its error
// reaches the client only if it is an [api.Error].
type handler func(*http.Request) (any, error)

// csvFile is an answer that is sent as it is.
type csvFile []byte

// bodyBuffers are reused because a large task's answer is megabytes, which would
// otherwise be garbage after each request.
var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// respond runs a handler with a time-out, and sends its answer or its error.
func (s server) respond(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
		defer cancel()
		answer, err := handle(r.WithContext(ctx))
		if file, isFile := answer.(csvFile); isFile {
			send(w, http.StatusOK, "text/csv; charset=utf-8", file)
			return
		}

		body := bodyBuffers.Get().(*bytes.Buffer)
		defer bodyBuffers.Put(body)
		body.Reset()
		if err == nil {
			err = encodeAnswer(body, answer)
		}

		status := http.StatusOK
		if err != nil {
			apiErr := s.clientError(err)
			status = apiErr.Status
			body.Reset()
			_ = encodeValue(body, apiErr) // Strings and a number always encode.
		}
		body.WriteByte('\n')
		send(w, status, "application/json", body.Bytes())
	}
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	// This fails only if the writer does not support deadlines.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTimeout))

	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // This fails only if the client has gone.
}

// clientError returns what the client is told about an error. The database's own
// message goes only to the log, because it can name the host and the user.
func (s server) clientError(err error) *api.Error {
	if apiErr, ok := errors.AsType[*api.Error](err); ok {
		return apiErr
	}
	if store.IsUnavailable(err) {
		// Ingestion logs the outage once, so each request need not.
		s.log.Debug().Err(err).Msg("a query failed")
		return &api.Error{
			Status:  http.StatusServiceUnavailable,
			Message: "the archiver's database is not answering: try again shortly, or see the archiver's log",
		}
	}
	s.log.Error().Err(err).Msg("a query failed")
	return &api.Error{
		Status:  http.StatusInternalServerError,
		Message: "the query failed: see the archiver's log",
	}
}
