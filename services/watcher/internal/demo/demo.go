// Package demo plays recordings of a real cluster as if they were happening now.
package demo

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/record"
	"github.com/taskwire/taskwire/internal/recording"
	"github.com/taskwire/taskwire/internal/retry"
)

const (
	speed = 6
	// stagger is the time between the starts of two scenes.
	stagger = 1500 * time.Millisecond
)

//go:embed scenes
var scenes embed.FS

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)
	uid       = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// Play calls observe for each recorded change, at six times the recorded pace.
// Every call has UIDs of its own, so a second showing makes new tasks.
func Play(ctx context.Context, observe func(normalize.Observation) error) error {
	files, err := scenes.ReadDir("scenes")
	if err != nil {
		return err
	}
	var items []recording.Item
	start, showing := time.Now(), rand.Text()
	for i, file := range files {
		scene, err := load("scenes/"+file.Name(), start.Add(time.Duration(i)*stagger), showing)
		if err != nil {
			return err
		}
		items = append(items, scene...)
	}
	slices.SortStableFunc(items, func(a, b recording.Item) int { return a.Time.Compare(b.Time) })
	for i, item := range items {
		if err := retry.Sleep(ctx, time.Until(item.Time)); err != nil {
			return err
		}
		item.Object.SetResourceVersion(strconv.FormatInt(start.UnixMilli()*1000+int64(i), 10))
		if err := observe(normalize.Observation{Object: item.Object, Deleted: item.Deleted}); err != nil {
			return err
		}
	}
	return nil
}

// load moves a scene to a start time, and gives each item the time to play it.
func load(name string, start time.Time, showing string) ([]recording.Item, error) {
	file, err := scenes.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		return nil, err
	}

	began := start
	err = recording.Read(name, bytes.NewReader(text), func(item recording.Item) {
		if _, isNode := item.Object.(*corev1.Node); began.Equal(start) && !isNode {
			began = item.Time
		}
	})
	if err != nil {
		return nil, err
	}
	text = timestamp.ReplaceAllFunc(text, func(old []byte) []byte {
		t, _ := time.Parse(time.RFC3339Nano, string(old))
		if t.Year() < 2000 {
			return old
		}
		layout := time.RFC3339
		if bytes.ContainsRune(old, '.') {
			layout = "2006-01-02T15:04:05.000000Z07:00"
		}
		return []byte(start.Add(t.Sub(began) / speed).UTC().Format(layout))
	})
	text = uid.ReplaceAllFunc(text, func(old []byte) []byte {
		id := record.ID(showing, name, string(old))
		return fmt.Appendf(nil, "%s-%s-%s-%s-%s", id[:8], id[8:12], id[12:16], id[16:20], id[20:])
	})

	var items []recording.Item
	clock := start
	err = recording.Read(name, bytes.NewReader(text), func(item recording.Item) {
		if item.Time.After(clock) {
			clock = item.Time
		}
		item.Time = clock
		if grace := item.Object.GetDeletionGracePeriodSeconds(); grace != nil {
			*grace /= speed
		}
		items = append(items, item)
	})
	return items, err
}
