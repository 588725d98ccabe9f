package check

import (
	"maps"
	"strings"
	"testing"
	"time"
)

// chargedRun is correctRun with 8 GPUs for the pod, whose failure is stored at second 21. The archive is read at 60.
func chargedRun() *Evidence {
	e := correctRun()
	e.Ledger.Objects[0].GPUs = 8
	e.Stream[podFailed].Stored = at(21)
	e.Stream[podDeleted].Stored = at(31)
	e.Archive.Read = Span{at(60), at(61)}
	e.charge(at(0), at(20), 160)
	return e
}

// charge sets the times in the pod's row, and its task's usage.
func (e *Evidence) charge(scheduledAt, finishedAt time.Time, gpuSeconds int) {
	e.Archive.Held = map[string]Span{"u": {scheduledAt, finishedAt}}
	e.Archive.Usage = map[string]Usage{"u": {GPUSeconds: gpuSeconds}}
}

func TestRequiresUsageToFitInsideAPodsLife(t *testing.T) {
	charge := func(from, to, gpuSeconds int) func(*Evidence) {
		return func(e *Evidence) { e.charge(at(from), at(to), gpuSeconds) }
	}
	wrong := []Class{WrongUsage}
	runCasesOn(t, chargedRun, []testCase{
		{name: "the true times", alter: charge(0, 20, 160)},
		{name: "the end as it was seen", alter: charge(0, 21, 168)},
		{name: "an end after it was seen", alter: charge(0, 22, 176), want: wrong},
		{name: "a start before the creation", alter: charge(-1, 20, 168), want: wrong},
		{name: "an end before the creation", alter: charge(0, -3600, 0), want: wrong},
		{name: "a start in the future", alter: charge(3600, 20, 0), want: wrong},
		{name: "more usage than the row makes", alter: charge(0, 20, 161), want: wrong},
		{name: "no usage", alter: charge(0, 20, 0), want: wrong},
		{name: "no end", alter: func(e *Evidence) { e.charge(at(0), time.Time{}, 480) }, want: wrong},
		{
			name: "an end that was seen late",
			alter: func(e *Evidence) {
				e.Stream[podFailed].Stored = at(30)
				e.charge(at(0), at(30), 240)
			},
		},
	})
}

func TestChargesARunningPodUntilTheArchiveIsRead(t *testing.T) {
	for gpuSeconds, isWrong := range map[int]bool{479: true, 480: false, 488: false, 489: true} {
		e := chargedRun()
		e.Stream = e.Stream[:podFailed]
		e.numberFrom(1)
		e.charge(at(0), time.Time{}, gpuSeconds)

		if problems := Run(*e).Problems[WrongUsage]; (len(problems) > 0) != isWrong {
			t.Errorf("%d GPU-seconds give the problems %q, want some: %t", gpuSeconds, problems, isWrong)
		}
	}
}

func TestReadsUsageByTheNamesOfItsColumns(t *testing.T) {
	got, err := parseUsage(strings.NewReader("lost_gpu_hours,task_id,gpu_hours\n0.002222,u,0.044444\n"))
	if want := map[string]Usage{"u": {GPUSeconds: 160, LostGPUSeconds: 8}}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v and the error %v, want %v", got, err, want)
	}
	if _, err := parseUsage(strings.NewReader("task_id,gpu_hours\n")); err == nil {
		t.Error("a file without lost_gpu_hours was accepted")
	}
}
