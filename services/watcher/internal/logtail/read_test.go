package logtail

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
)

// sampleExit is the container instance whose log the tests ask for.
var sampleExit = events.Exit{
	Code:       new(1),
	StartedAt:  time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC),
	FinishedAt: time.Date(2026, 3, 1, 12, 5, 0, 0, time.UTC),
}

// logAt returns lines as the kubelet sends them, each with a timestamp.
func logAt(at time.Time, lines ...string) string {
	var log strings.Builder
	for _, line := range lines {
		log.WriteString(at.Format(time.RFC3339Nano) + " " + line + "\n")
	}
	return log.String()
}

func textsOf(lines []normalize.LogLine) []string {
	var texts []string
	for _, line := range lines {
		texts = append(texts, line.Text)
	}
	return texts
}

func TestManyLongLinesAreBoundedInBytes(t *testing.T) {
	log := strings.Repeat(logAt(sampleExit.FinishedAt, strings.Repeat("x", 10_000)), 1000)
	log += logAt(sampleExit.FinishedAt, "the error")
	got, err := readInstance(strings.NewReader(log), normalize.LogRequest{Exit: sampleExit}, scannedLines)
	kept := strings.Join(textsOf(got), "")
	if err != nil || len(kept) > maxKeptBytes || !strings.HasSuffix(kept, "the error") {
		t.Errorf("kept %d bytes, and then %v", len(kept), err)
	}
}

func TestReadInstance(t *testing.T) {
	start, end := sampleExit.StartedAt, sampleExit.FinishedAt
	tests := []struct {
		name         string
		log          string
		noFinishTime bool
		want         []string
		wantErr      bool
	}{
		{name: "an empty log"},
		{name: "timestamps are removed", log: logAt(end, "a b", "c"), want: []string{"a b", "c"}},
		{name: "only the last lines are kept", log: logAt(end, "1", "2", "3", "4"), want: []string{"2", "3", "4"}},
		{name: "an empty line is kept", log: logAt(end, "a", "", "b"), want: []string{"a", "", "b"}},
		{name: "no newline at the end", log: strings.TrimSpace(logAt(end, "a")), want: []string{"a"}},
		{name: "lines with no timestamp", log: "a b\nc\n", want: []string{"a b", "c"}},
		{name: "an earlier instance", log: logAt(start.Add(-time.Second), "a")},
		{name: "a later instance", log: logAt(end.Add(3*time.Second), "a")},
		{name: "the exit's time was rounded", log: logAt(end.Add(2*time.Second), "a"), want: []string{"a"}},
		{name: "the exit has no time", log: logAt(end.Add(time.Hour), "a"), noFinishTime: true, want: []string{"a"}},
		{name: "the kubelet's error", log: "unable to retrieve container logs for containerd://1f", wantErr: true},
		{
			name: "the container prints the words of the kubelet's error",
			log:  logAt(end, "unable to retrieve container logs"),
			want: []string{"unable to retrieve container logs"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			of := normalize.LogRequest{Exit: sampleExit}
			if test.noFinishTime {
				of.Exit.FinishedAt = time.Time{}
			}
			got, err := readInstance(strings.NewReader(test.log), of, 3)
			if (err != nil) != test.wantErr {
				t.Errorf("the error is %v", err)
			}
			if diff := cmp.Diff(test.want, textsOf(got)); diff != "" {
				t.Errorf("lines (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAHugeLineKeepsItsStartAndItsEnd(t *testing.T) {
	log := logAt(sampleExit.FinishedAt, "start"+strings.Repeat("x", 1<<20)+"end", "next")
	got, err := readInstance(strings.NewReader(log), normalize.LogRequest{Exit: sampleExit}, 3)
	if err != nil || len(got) != 2 || got[1].Text != "next" {
		t.Fatalf("read %d lines, and then %v", len(got), err)
	}
	huge := got[0].Text
	if !strings.HasPrefix(huge, "start") || !strings.HasSuffix(huge, "end") {
		t.Errorf("the line is %s…%s", huge[:10], huge[len(huge)-10:])
	}
	if len(huge) > 48<<10 {
		t.Errorf("%d bytes of the line were kept", len(huge))
	}
}

func TestABrokenConnectionGivesTheLinesSoFarAndTheError(t *testing.T) {
	errReset := errors.New("connection reset")
	log := io.MultiReader(strings.NewReader(logAt(sampleExit.FinishedAt, "a")), iotest.ErrReader(errReset))
	got, err := readInstance(log, normalize.LogRequest{Exit: sampleExit}, 3)
	if !errors.Is(err, errReset) || !cmp.Equal(textsOf(got), []string{"a"}) {
		t.Errorf("read %q, and then %v", got, err)
	}
}
