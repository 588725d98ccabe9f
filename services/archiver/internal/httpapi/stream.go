package httpapi

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/follow"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// keepAliveInterval is the longest that a stream is silent. Proxies commonly give up after 30 or 60 seconds.
const keepAliveInterval = 10 * time.Second

// maxUnsentBacklogBytes is for the pages of all followers that are behind. The others share their pages.
const maxUnsentBacklogBytes = 32 << 20

// streamServer serves the event log as Server-Sent Events. stream_request.go reads a request, and stream_writer.go
// has the format.
type streamServer struct {
	server
	hub *follow.Hub
}

// RegisterStream adds the route that follows the archive. Its requests stay open. If one's context ends with an
// [api.Error] as its cause, the follower is told that error.
func RegisterStream(mux Mux, db *store.Store, hub *follow.Hub, log zerolog.Logger) {
	s := server{db: db, log: log, unsent: newByteBudget(maxUnsentBacklogBytes)}
	mux.Handle("GET "+api.StreamPath, streamServer{server: s, hub: hub})
}

func (s streamServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, err := s.parseStreamRequest(r)
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	// The first page is read before the answer begins, so that the status can say if the cursor is overtaken.
	firstPage, err := s.db.Backlog().Read(r.Context(), request.start, request.query)
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	setStreamHeaders(w.Header())
	if r.Method == http.MethodHead {
		return
	}

	leave := s.hub.Join()
	defer leave()
	err = s.sendPages(r.Context(), eventWriter{w}, request, firstPage)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.hub.CountDropped()
		s.log.Info().Str("from", r.RemoteAddr).Msg("dropped a follower that reads too slowly")
	}
}

// refuse answers with an error, as every other route does.
func (s streamServer) refuse(w http.ResponseWriter, r *http.Request, err error) {
	s.respond(func(*http.Request) (any, error) { return nil, explainOvertaken(err) })(w, r)
}

// sendPages sends a page and all that follow it. It returns an error only if it could not write.
func (s streamServer) sendPages(ctx context.Context, out eventWriter, request streamRequest, page store.LogPage) error {
	if err := out.sendStart(request.start); err != nil {
		return err
	}
	for {
		release, err := s.unsent.reserve(page.OwnBytes)
		if err != nil {
			s.log.Debug().Msg("ended an event stream, since too many followers are behind")
			return nil // The follower connects again, and has lost nothing.
		}
		err = out.sendPage(page)
		release()
		if err != nil {
			return err
		}
		page, err = s.hub.Next(ctx, page.Next, request.query, keepAliveInterval)
		if err != nil {
			return s.sendEnd(ctx, out, err)
		}
	}
}

// sendEnd tells a follower why its stream ends, unless all it has to do is to connect again.
func (s streamServer) sendEnd(ctx context.Context, out eventWriter, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	apiErr, mustAct := errors.AsType[*api.Error](explainOvertaken(err))
	if !mustAct {
		s.log.Debug().Err(err).Msg("an event stream ended")
		return nil
	}
	return out.sendError(apiErr)
}

// explainOvertaken turns a [store.Overtaken] into what the client is told. It returns any other error unchanged.
func explainOvertaken(err error) error {
	reason, isOvertaken := errors.AsType[store.Overtaken](err)
	if !isOvertaken {
		return err
	}
	return &api.Error{
		Status:  http.StatusGone,
		Message: reason.Error() + ": load the present from a list, and follow from its position.cursor",
	}
}
