package access

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsBeyondTheLimitWaitAndAreThenTurnedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const (
			beyondQueue = 3
			total       = maxConcurrent + maxQueued + beyondQueue
		)
		// A request that is admitted runs until it receives from finish.
		finish := make(chan struct{})
		blocking := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-finish })
		handler := newTestGuard(t, Config{}).API(blocking, withNamespaces)

		statuses := make(chan int, total)
		wantAnswers := func(count, status int) {
			t.Helper()
			synctest.Wait()
			if len(statuses) != count {
				t.Errorf("%d requests were answered, want %d", len(statuses), count)
			}
			for len(statuses) > 0 {
				if got := <-statuses; got != status {
					t.Errorf("got status %d, want %d", got, status)
				}
			}
		}

		// The requests arrive one by one. Those that find the queue full are refused at once.
		for range total {
			go func() {
				answer := httptest.NewRecorder()
				handler.ServeHTTP(answer, newRequest(fromLoopback, "localhost"))
				statuses <- answer.Code
			}()
			synctest.Wait()
		}
		wantAnswers(beyondQueue, http.StatusTooManyRequests)

		// One finishes, and one from the queue takes its place.
		finish <- struct{}{}
		wantAnswers(1, http.StatusOK)

		// The rest of the queue gives up.
		time.Sleep(maxWait)
		wantAnswers(maxQueued-1, http.StatusTooManyRequests)

		close(finish)
		wantAnswers(maxConcurrent, http.StatusOK)
	})
}
