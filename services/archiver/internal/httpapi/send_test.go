package httpapi

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

func TestAClientThatDoesNotReadIsCutOff(t *testing.T) {
	var large body
	large.add(make([]byte, maxAnswerBytes))
	result := make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		result <- send(w, http.StatusOK, &large, 200*time.Millisecond)
	}))
	defer server.Close()

	if answer, err := http.Get(server.URL); err == nil {
		defer func() { _ = answer.Body.Close() }()
	}
	select {
	case err := <-result:
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	case <-time.After(sendTimeout / 2):
		t.Error("the client has the time for a whole answer, though it reads nothing")
	}
}

func TestABudgetRefusesWhatDoesNotFitUntilItIsReleased(t *testing.T) {
	budget := newByteBudget(maxUnsentBytes)
	if _, err := budget.reserveAnswer(maxAnswerBytes + 1); !errors.Is(err, errAnswerTooLarge) {
		t.Errorf("an answer over the limit got %v", err)
	}

	var release func()
	for i := range 32 {
		var err error
		if release, err = budget.reserveAnswer(chunkBytes + 1); err != nil {
			t.Fatalf("answer %d got %v", i, err)
		}
	}
	if _, err := budget.reserveAnswer(chunkBytes + 1); !errors.Is(err, errBusy) {
		t.Errorf("one answer too many got %v", err)
	}
	if _, err := budget.reserveAnswer(chunkBytes); err != nil {
		t.Errorf("a small answer got %v", err)
	}
	release()
	if _, err := budget.reserveAnswer(chunkBytes + 1); err != nil {
		t.Errorf("after a release, an answer got %v", err)
	}
}
