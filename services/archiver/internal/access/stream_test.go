package access

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
)

func TestStreamsHaveALimitOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGuard(t, Config{})
		stayOpen := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		handler := g.Stream(http.HandlerFunc(stayOpen), withNamespaces)
		open := func(ctx context.Context) int {
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, newRequest(fromLoopback, "localhost").WithContext(ctx))
			return answer.Code
		}

		ctx, closeAll := context.WithCancel(t.Context())
		for range maxStreams {
			go open(ctx)
		}
		synctest.Wait()
		if status := open(t.Context()); status != http.StatusTooManyRequests {
			t.Errorf("one stream too many got %d", status)
		}
		if outcome := g.outcome(newRequest(fromLoopback, "localhost")); outcome != readsAll {
			t.Errorf("beside all those streams, an ordinary request got %s", outcome)
		}

		closeAll()
		synctest.Wait()
		if status := open(ctx); status != http.StatusOK {
			t.Errorf("after the others had closed, a stream got %d", status)
		}
	})
}
