package logtail

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	fetchTimeout = 10 * time.Second

	// scannedLines is how far back an error is looked for. It is more than --log-lines can be.
	scannedLines = 2000
	// fewerLines is what is asked for instead if those lines have more than maxLogBytes.
	fewerLines = 50
	// maxLogBytes bounds what is read of one log. The kubelet limits the number of lines, but not their length.
	maxLogBytes = 32 << 20
	// maxKeptBytes bounds the last lines that are kept of that.
	maxKeptBytes = 2 << 20
	// lineBufferBytes is how much is kept of the start of a huge line. Up to twice as much is kept of its end.
	lineBufferBytes = 16 << 10

	// finishSlack is how long after a container's end its last line may be stamped. The times in a pod's status are
	// cut to the second, and those in the log are not.
	finishSlack = 2 * time.Second

	// kubeletErrorPrefix starts the text that the kubelet sends, with status 200, when it has lost a log.
	kubeletErrorPrefix = "unable to retrieve container logs"
)

// fetch returns the last lines of the container instance that a request is about.
//
// The kubelet keeps the logs of two instances, the current and the previous. The pod's status says which of them
// failed, but the kubelet may have restarted the container since. So if the current one has nothing, fetch tries the
// previous one.
func (f *Fetcher) fetch(ctx context.Context, request normalize.LogRequest) ([]normalize.LogLine, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()

	const current, previous = false, true
	if request.Restarted {
		return f.fetchInstance(ctx, request, previous)
	}

	lines, err := f.fetchInstance(ctx, request, current)
	retryIsPointless := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || request.IsRunning()
	if len(lines) > 0 || retryIsPointless {
		return lines, err
	}

	// This request fails if there is no previous instance. The first error then says more.
	lines, _ = f.fetchInstance(ctx, request, previous)
	if len(lines) > 0 {
		return lines, nil
	}
	return nil, err
}

// fetchInstance returns the last lines of the current or the previous instance. The lines that were read of an
// oversized answer are not its last, so they are never returned.
func (f *Fetcher) fetchInstance(
	ctx context.Context,
	request normalize.LogRequest,
	previous bool,
) ([]normalize.LogLine, error) {
	lines, err := f.fetchLines(ctx, request, previous, scannedLines)
	if isOversized(err) {
		lines, err = f.fetchLines(ctx, request, previous, fewerLines)
	}
	if isOversized(err) {
		return nil, fmt.Errorf("the last %d lines have over %d MiB", fewerLines, maxLogBytes>>20)
	}
	return lines, err
}

func (f *Fetcher) fetchLines(
	ctx context.Context,
	request normalize.LogRequest,
	previous bool,
	count int,
) ([]normalize.LogLine, error) {
	opts := &corev1.PodLogOptions{
		Container:  request.Container,
		Previous:   previous,
		Timestamps: true,
		TailLines:  new(int64(count)),
	}
	body, err := f.client.OpenLog(ctx, request.Namespace, request.Pod, opts)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return readInstance(limitLog(body), request, count)
}

// limitLog returns a reader that fails after maxLogBytes.
func limitLog(body io.ReadCloser) io.Reader { return http.MaxBytesReader(nil, body, maxLogBytes) }

func isOversized(err error) bool {
	_, oversized := errors.AsType[*http.MaxBytesError](err)
	return oversized
}

// readInstance returns the last lines of a log. It returns none if the timestamps show that
// the log is not that of the failed instance, but of another instance or of another pod with the same name.
func readInstance(log io.Reader, request normalize.LogRequest, maxLines int) ([]normalize.LogLine, error) {
	lines, lastWrite, err := readTail(log, maxLines)
	if !lastWrite.IsZero() && !ranAt(request.Exit, lastWrite) {
		return nil, err
	}
	return lines, err
}

// ranAt reports whether a container instance was running at a time.
func ranAt(instance events.Exit, at time.Time) bool {
	if at.Before(instance.StartedAt) {
		return false
	}
	return instance.FinishedAt.IsZero() || !at.After(instance.FinishedAt.Add(finishSlack))
}

// readTail returns the last lines of a log and the last timestamp. If reading fails, it
// returns what it has along with the error.
func readTail(log io.Reader, maxLines int) (lines []normalize.LogLine, lastWrite time.Time, err error) {
	reader := bufio.NewReaderSize(log, lineBufferBytes)
	keptBytes := 0
	for {
		line, err := readLine(reader)
		if at, text, ok := cutTimestamp(line); ok {
			lastWrite = at
			line = text
		} else if strings.HasPrefix(line, kubeletErrorPrefix) {
			return nil, time.Time{}, errors.New(line)
		}
		if line != "" {
			text := strings.TrimSuffix(line, "\n")
			lines = append(lines, normalize.LogLine{At: lastWrite, Text: text})
			keptBytes += len(text)
		}
		for len(lines) > maxLines || keptBytes > maxKeptBytes {
			keptBytes -= len(lines[0].Text)
			lines[0] = normalize.LogLine{} // This frees its text.
			lines = lines[1:]
		}

		if errors.Is(err, io.EOF) {
			return lines, lastWrite, nil
		}
		if err != nil {
			return lines, lastWrite, err
		}
	}
}

// cutTimestamp splits a line such as "2026-03-01T12:00:00.5Z step 10". It returns false if the line has no timestamp.
func cutTimestamp(line string) (at time.Time, text string, ok bool) {
	timestamp, text, _ := strings.Cut(line, " ")
	at, err := time.Parse(time.RFC3339Nano, timestamp)
	return at, text, err == nil
}

// readLine returns the next line with its newline. It leaves out the middle of a huge line.
func readLine(reader *bufio.Reader) (string, error) {
	chunk, err := reader.ReadSlice('\n')
	start := string(chunk)

	var end string
	for errors.Is(err, bufio.ErrBufferFull) {
		chunk, err = reader.ReadSlice('\n')
		excess := max(len(end)-lineBufferBytes, 0)
		end = end[excess:] + string(chunk)
	}
	return start + end, err
}
