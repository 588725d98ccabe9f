package httpapi

// An answer is in memory until its client has read it. This file bounds that memory, and how long a client can hold it.

import (
	"bufio"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/taskwire/taskwire/internal/archive/api"
)

const (
	// maxAnswerBytes is above anything that the store's limits allow, but for a file of usage.
	maxAnswerBytes = 32 << 20
	// maxUnsentBytes is for all the answers that are being sent, apart from event streams.
	maxUnsentBytes = 64 << 20
	// An answer is written in chunks. One that is no larger fits in a socket's buffer, and so does not count as unsent.
	chunkBytes = 64 << 10
	// minCountedBytes is the least that any other answer counts as. So no more than 32 are being sent, which leaves
	// half of the requests that package access admits to those with small answers.
	minCountedBytes = maxUnsentBytes / 32

	// A client has chunkTimeout to take each chunk, and sendTimeout to take them all.
	chunkTimeout = 10 * time.Second
	sendTimeout  = 30 * time.Second
)

var (
	errAnswerTooLarge = &api.Error{
		Status:  http.StatusUnprocessableEntity,
		Message: "the answer would be too large: ask for less, with a limit, a filter or a shorter time",
	}
	errBusy = &api.Error{
		Status:  http.StatusTooManyRequests,
		Message: "the archiver has too many large answers under way: try again shortly",
	}
)

// byteBudget bounds the bytes that clients have yet to read.
type byteBudget struct{ free *semaphore.Weighted }

func newByteBudget(size int64) byteBudget { return byteBudget{free: semaphore.NewWeighted(size)} }

// reserve takes some bytes until release is called. It does not wait, since the caller holds them already.
func (b byteBudget) reserve(size int) (release func(), err error) {
	if !b.free.TryAcquire(int64(size)) {
		return nil, errBusy
	}
	return func() { b.free.Release(int64(size)) }, nil
}

// reserveAnswer is reserve for a whole answer.
func (b byteBudget) reserveAnswer(size int) (release func(), err error) {
	switch {
	case size > maxAnswerBytes:
		return nil, errAnswerTooLarge
	case size <= chunkBytes:
		return func() {}, nil
	}
	return b.reserve(max(size, minCountedBytes))
}

// send writes an answer. Its error is [os.ErrDeadlineExceeded] if the client reads too slowly.
func send(w http.ResponseWriter, status int, answer *body, chunkTimeout time.Duration) error {
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", answer.contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(answer.size))
	w.WriteHeader(status)

	client := chunkWriter{w: w, timeout: chunkTimeout, deadline: time.Now().Add(sendTimeout)}
	out := bufio.NewWriterSize(client, min(answer.size, chunkBytes))
	for _, piece := range answer.pieces {
		_, _ = out.Write(piece) // Flush reports a failure.
	}
	return out.Flush()
}

// chunkWriter gives a client a time-out for each chunk, within a deadline for all.
type chunkWriter struct {
	w        http.ResponseWriter
	timeout  time.Duration
	deadline time.Time
}

func (c chunkWriter) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		deadline := time.Now().Add(min(c.timeout, time.Until(c.deadline)))
		_ = http.NewResponseController(c.w).SetWriteDeadline(deadline) // This fails only if w has no deadlines.

		var n int
		n, err = c.w.Write(data[written:min(written+chunkBytes, len(data))])
		written += n
	}
	return written, err
}
