package httpapi

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// queryTimeout limits a handler.
	queryTimeout = 10 * time.Second
	// maxLargeReads bounds the memory of the answers that are being read from Postgres, however many connections the
	// pool has. maxReadWait is how long a request waits to be one of them.
	maxLargeReads = 8
	maxReadWait   = 5 * time.Second
)

// handler answers a request with a csvFile, or else a value to send as JSON. Its error
// reaches the client only if it is an [api.Error].
type handler func(*http.Request) (any, error)

// csvFile is an answer that is sent as it is.
type csvFile []byte

// respond runs a handler with a time-out, and sends its answer or its error.
func (s server) respond(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		answer, release, err := s.prepare(r, handle)
		if err == nil {
			defer release()
		} else {
			apiErr := s.clientError(err)
			status = apiErr.Status
			answer, _ = encodeAnswer(apiErr) // Strings and a number always encode.
		}

		if err := send(w, status, answer, chunkTimeout); errors.Is(err, os.ErrDeadlineExceeded) {
			s.log.Info().Str("from", r.RemoteAddr).Msg("dropped a client that reads too slowly")
		}
	}
}

// prepare returns a handler's answer, which counts as unsent until release is called.
func (s server) prepare(r *http.Request, handle handler) (answer *body, release func(), err error) {
	ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
	defer cancel()
	result, err := handle(r.WithContext(ctx))
	if err != nil {
		return nil, nil, err
	}
	if answer, err = encodeAnswer(result); err != nil {
		return nil, nil, err
	}
	release, err = s.unsent.reserveAnswer(answer.size)
	return answer, release, err
}

// large wraps a handler whose answer can have megabytes.
func (s server) large(handle handler) handler { return inTurn(s.largeReads, handle) }

// inTurn wraps a handler so that it runs only while it holds a place in a semaphore.
func inTurn(places chan struct{}, handle handler) handler {
	return func(r *http.Request) (any, error) {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
			return handle(r)
		case <-time.After(maxReadWait):
			return nil, errBusy
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

// clientError returns what the client is told about an error. The database's own
// message goes only to the log, because it can name the host and the user.
func (s server) clientError(err error) *api.Error {
	if apiErr, ok := errors.AsType[*api.Error](err); ok {
		return apiErr
	}
	if store.IsTooLarge(err) {
		return errAnswerTooLarge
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
