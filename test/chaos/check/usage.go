package check

// This file checks that no pod is charged for time outside its life, whatever its node's clock says.

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// usageRoute asks for every task's usage. The window is wider than the error of any clock in the workload.
const usageRoute = "/api/v1/usage?by=task&format=csv&since=3650d"

// Usage is what the archiver's API says that a task has used.
type Usage struct{ GPUSeconds, LostGPUSeconds int }

// readUsage returns the usage of each task id, from the archiver at a URL.
func readUsage(ctx context.Context, archiverURL string) (map[string]Usage, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, archiverURL+usageRoute, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("read usage: %s: %s", response.Status, body)
	}
	return parseUsage(response.Body)
}

func parseUsage(file io.Reader) (map[string]Usage, error) {
	lines := csv.NewReader(file)
	header, err := lines.Read()
	if err != nil {
		return nil, err
	}
	taskColumn := slices.Index(header, "task_id")
	usedColumn := slices.Index(header, "gpu_hours")
	lostColumn := slices.Index(header, "lost_gpu_hours")
	if min(taskColumn, usedColumn, lostColumn) < 0 {
		return nil, fmt.Errorf("usage has the columns %q, and lacks one that the checker needs", header)
	}

	rows, err := lines.ReadAll()
	if err != nil {
		return nil, err
	}
	byTask := map[string]Usage{}
	for _, row := range rows {
		var usage Usage
		if usage.GPUSeconds, err = hoursToSeconds(row[usedColumn]); err != nil {
			return nil, err
		}
		if usage.LostGPUSeconds, err = hoursToSeconds(row[lostColumn]); err != nil {
			return nil, err
		}
		byTask[row[taskColumn]] = usage
	}
	return byTask, nil
}

func hoursToSeconds(text string) (int, error) {
	hours, err := strconv.ParseFloat(text, 64)
	return int(math.Round(hours * time.Hour.Seconds())), err
}

// checkUsage checks that the time for which each pod is on record as holding its GPUs lies inside the pod's life, and
// that each task is charged for just that time.
func (r *Report) checkUsage(e Evidence, histories map[Key][]Message) {
	podsByTask := e.Ledger.podsByTask()
	for _, task := range e.Ledger.Objects {
		if task.Kind != "task" {
			continue
		}

		// The two differ only for a pod that still runs, since its usage grew while the archive was being read.
		least, most := 0, 0
		for _, pod := range podsByTask[task.UID] {
			held, hasRow := e.Archive.Held[pod.UID]
			if !hasRow {
				continue // checkArchive decides whether the row may be missing.
			}
			r.checkHeldInsideLife(pod, held, histories[pod.Key], e.Archive.Read.To)
			least += pod.GPUs * held.secondsAsOf(e.Archive.Read.From)
			most += pod.GPUs * held.secondsAsOf(e.Archive.Read.To)
		}

		charged := e.Archive.Usage[task.UID].GPUSeconds
		r.GPUSeconds += charged
		if charged < least || charged > most {
			r.add(WrongUsage, "%s is charged %d GPU-seconds, and its pods' rows make %d to %d",
				task, charged, least, most)
		}
	}
}

// checkHeldInsideLife checks a pod's row against the two times that need no node's clock: when the pod was created,
// and when its end reached the stream. So a watcher that sees the end late, or after a gap, may date it that late.
func (r *Report) checkHeldInsideLife(pod *Object, held Span, history []Message, now time.Time) {
	// Kubernetes' timestamps are in whole seconds.
	life := Span{From: pod.Changes[0].Write.From.Truncate(time.Second), To: now}
	end := slices.IndexFunc(history, showsPodEnded)
	hasEnded := end >= 0
	if hasEnded {
		life.To = history[end].Stored
	}

	if !life.contains(held.From) {
		r.add(WrongUsage, "%s has scheduled_at %s, outside its life %s", pod, dateAndTime(held.From), life)
	}
	if hasEnded && !life.contains(held.To) {
		r.add(WrongUsage, "%s has finished_at %s, outside its life %s", pod, dateAndTime(held.To), life)
	}
}

func showsPodEnded(m Message) bool {
	return slices.Contains([]string{"succeeded", "failed", "stopped", "unknown"}, m.Event.Data.Pod.State)
}

// secondsAsOf returns the length of a span in whole seconds. A span that has no end lasts until now.
func (s Span) secondsAsOf(now time.Time) int {
	end := s.To
	if end.IsZero() {
		end = now
	}
	return int(max(end.Unix()-s.From.Unix(), 0))
}
