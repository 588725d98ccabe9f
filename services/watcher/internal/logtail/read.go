package logtail

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	fetchTimeout = 10 * time.Second

	// maxLogBytes bounds what is read of one log. The kubelet limits the number of lines, but not their length.
	maxLogBytes = 8 << 20
	// lineBufferBytes is how much is kept of the start of a huge line. Up to twice as much is kept of its end.
	lineBufferBytes = 16 << 10

	// finishSlack is how long after a container's end its last line may be stamped. The times in a pod's status are
	// cut to the second, and those in the log are not.
	finishSlack = 2 * time.Second

	// kubeletErrorPrefix starts the text that the kubelet sends, with status 200, when it has lost a log.
	kubeletErrorPrefix = "unable to retrieve container logs"
)

// fetch returns the last lines of the container instance that failed, and one more if there is one, which shows that
// the log was longer.
//
// The kubelet keeps the logs of two instances, the current and the previous. The pod's status says which of them
// failed, but the kubelet may have restarted the container since. So if the current one has nothing, fetch tries the
// previous one.
func (f *Fetcher) fetch(ctx context.Context, exit normalize.FailedExit) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()

	const current, previous = false, true
	if exit.Restarted {
		return f.fetchInstance(ctx, exit, previous)
	}

	lines, err := f.fetchInstance(ctx, exit, current)
	retryIsPointless := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	if len(lines) > 0 || retryIsPointless {
		return lines, err
	}

	// This request fails if there is no previous instance. The first error then says more.
	lines, _ = f.fetchInstance(ctx, exit, previous)
	if len(lines) > 0 {
		return lines, nil
	}
	return nil, err
}

func (f *Fetcher) fetchInstance(ctx context.Context, exit normalize.FailedExit, previous bool) ([]string, error) {
	maxLines := f.tailLines + 1
	opts := &corev1.PodLogOptions{
		Container:  exit.Container,
		Previous:   previous,
		Timestamps: true,
		TailLines:  new(int64(maxLines)),
	}
	body, err := f.client.CoreV1().Pods(exit.Namespace).GetLogs(exit.Pod, opts).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return readInstance(io.LimitReader(body, maxLogBytes), exit, maxLines)
}

// readInstance returns the last lines of a log, without their timestamps. It returns none if the timestamps show that
// the log is not that of the failed instance, but of another instance or of another pod with the same name.
func readInstance(log io.Reader, failed normalize.FailedExit, maxLines int) ([]string, error) {
	lines, lastWrite, err := readTail(log, maxLines)
	if !lastWrite.IsZero() && !ranAt(failed.Exit, lastWrite) {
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

// readTail returns the last lines of a log without their timestamps, and the last timestamp. If reading fails, it
// returns what it has along with the error.
func readTail(log io.Reader, maxLines int) (lines []string, lastWrite time.Time, err error) {
	reader := bufio.NewReaderSize(log, lineBufferBytes)
	for {
		line, err := readLine(reader)
		if at, text, ok := cutTimestamp(line); ok {
			lastWrite = at
			line = text
		} else if strings.HasPrefix(line, kubeletErrorPrefix) {
			return nil, time.Time{}, errors.New(line)
		}
		if line != "" {
			lines = append(lastLines(lines, maxLines-1), strings.TrimSuffix(line, "\n"))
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

// lastLines returns at most the last n lines.
func lastLines(lines []string, n int) []string {
	return lines[max(len(lines)-n, 0):]
}
