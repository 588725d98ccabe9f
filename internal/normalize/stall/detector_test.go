package stall

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const limit = 15 * time.Minute

var start = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

// job runs a Detector on a fake clock, against pods that started at start. They are named by their ranks.
type job struct {
	detector *Detector
	pods     []Candidate
	now      time.Time
	// clockError is how far the nodes' clocks are ahead.
	clockError time.Duration

	lastLines  map[string]LastLine
	unreadable map[string]bool
	reads      int
	// stalledAt is when the task was first found stalled.
	stalledAt time.Time
}

func newJob(pods int, clockError time.Duration) *job {
	j := &job{
		detector:   New(limit, start),
		now:        start,
		clockError: clockError,
		lastLines:  map[string]LastLine{},
		unreadable: map[string]bool{},
	}
	for rank := range pods {
		name := fmt.Sprint(rank)
		j.pods = append(j.pods, Candidate{PodUID: name, Pod: name, Rank: rank, StartedAt: start.Add(clockError)})
	}
	return j
}

func (j *job) print(ranks ...int) {
	for _, rank := range ranks {
		j.lastLines[fmt.Sprint(rank)] = LastLine{At: j.now.Add(j.clockError), Text: "step"}
	}
}

// work has some ranks print at an interval, and ends with their last lines.
func (j *job) work(d, interval time.Duration, ranks ...int) {
	for range d / interval {
		j.wait(interval)
		j.print(ranks...)
	}
}

// wait moves the clock on, and makes the checks that fall due.
func (j *job) wait(d time.Duration) {
	end := j.now.Add(d)
	for !j.detector.CheckAt.After(end) {
		j.now = j.detector.CheckAt
		j.check()
	}
	j.now = end
}

func (j *job) check() {
	if len(j.detector.Logs) == 0 {
		j.detector = j.detector.Following(j.pods)
	}
	check := Check{BeganAt: j.now, EndedAt: j.now}
	for _, log := range j.detector.LogsToRead() {
		line := j.lastLines[log.Pod]
		line.Readable = !j.unreadable[log.Pod]
		check.Lines = append(check.Lines, line)
		j.reads++
	}

	j.detector = j.detector.After(check, func() float64 { return float64(8 * len(j.pods)) })
	if j.detector.IsStalled() && j.stalledAt.IsZero() {
		j.stalledAt = j.now
	}
}

func (j *job) wantNeverStalled(t *testing.T) {
	t.Helper()
	if !j.stalledAt.IsZero() {
		t.Fatalf("it was called stalled after %v", j.stalledAt.Sub(start))
	}
}

func (j *job) wantStalled(t *testing.T, want bool) {
	t.Helper()
	if got := j.detector.IsStalled(); got != want {
		t.Fatalf("after %v, stalled is %t", j.now.Sub(start), got)
	}
}

// wantStalledOnTime checks that a silence that begins now is found neither early nor much too late.
func (j *job) wantStalledOnTime(t *testing.T) {
	t.Helper()
	j.wait(limit - time.Second)
	j.wantNeverStalled(t)
	j.wait(2*maxPause + time.Second)
	j.wantStalled(t, true)
}

func TestOneRankThatPrintsKeepsAThousandAliveForOneReadEachTime(t *testing.T) {
	for _, rank := range []int{0, 999} {
		j := newJob(1000, 0)
		j.work(time.Hour, 10*time.Second, rank)
		j.reads = 0
		j.work(10*limit, 10*time.Second, rank)
		j.wantNeverStalled(t)
		if j.reads > 11 {
			t.Errorf("rank %d: %d reads in ten times the limit", rank, j.reads)
		}

		j.reads = 0
		j.wantStalledOnTime(t)
		if j.reads > 2*maxLogs {
			t.Errorf("rank %d: %d reads to find the stall", rank, j.reads)
		}
	}
}

func TestAHangIsFoundOnTimeWhateverTheNodesClocksSay(t *testing.T) {
	for _, clockError := range []time.Duration{0, 5 * time.Minute, -5 * time.Minute, 24 * time.Hour, -24 * time.Hour} {
		t.Run(clockError.String(), func(t *testing.T) {
			j := newJob(4, clockError)
			j.work(5*time.Hour, limit-time.Minute, 0, 1, 2, 3)
			j.wantStalledOnTime(t)
		})
	}
}

func TestAClockThatIsSetBackIsNoSilence(t *testing.T) {
	j := newJob(1, 0)
	j.work(time.Hour, time.Minute, 0)
	j.clockError = -time.Hour
	j.work(2*time.Hour, 10*time.Minute, 0)
	j.wantNeverStalled(t)

	j.wait(2 * limit)
	j.wantStalled(t, true)
}

func TestPodsThatTakeTurnsToPrintAreNotStalled(t *testing.T) {
	j := newJob(maxLogs, 0)
	for rank := range maxLogs {
		j.wait(limit - time.Minute)
		j.print(rank)
	}
	j.wantStalledOnTime(t)
}

func TestPodsThatNeverPrintCountFromTheirStart(t *testing.T) {
	j := newJob(64, 0)
	j.wantStalledOnTime(t)

	const want = "It has printed nothing for at least 15 minutes, and holds 512 accelerators."
	if cause := j.detector.Cause; cause.Summary != want || !cause.At.Equal(start) {
		t.Errorf("the cause is %+v", cause)
	}
}

func TestARotatedLogIsNoSilence(t *testing.T) {
	j := newJob(1, 0)
	j.work(time.Minute, 10*time.Second, 0)
	j.wait(limit - 2*time.Minute)
	clear(j.lastLines)
	j.wait(limit - time.Second)
	j.wantNeverStalled(t)
}

func TestAnUnreadableLogIsNeitherSilenceNorRecovery(t *testing.T) {
	j := newJob(8, 0)
	j.unreadable["5"] = true
	j.wait(10 * limit)
	j.wantNeverStalled(t)
	if most := len(j.pods) + 10*retriesPerLimit; j.reads > most {
		t.Errorf("%d reads, want at most %d", j.reads, most)
	}

	clear(j.unreadable)
	j.wait(limit / retriesPerLimit)
	j.wantStalled(t, true)

	j.unreadable["0"] = true
	j.wait(limit)
	j.wantStalled(t, true)
}

func TestAnyFollowedPodEndsAStallAndItCanStallAgain(t *testing.T) {
	for rank := range maxLogs {
		j := newJob(maxLogs, 0)
		j.work(time.Hour, time.Minute, 3)
		j.wait(2 * limit)
		j.wantStalled(t, true)

		j.print(rank)
		if rank == 3 {
			j.wait(maxPause)
		} else {
			j.wait(5 * maxPause)
		}
		j.wantStalled(t, false)

		j.wait(limit + maxPause)
		j.wantStalled(t, true)
	}
}

func TestTheOldLinesOfOtherPodsDoNotEndAStall(t *testing.T) {
	j := newJob(100, 0)
	for rank := range j.pods {
		j.print(rank)
	}
	j.wait(2 * limit)
	for _, log := range j.detector.Logs {
		j.detector = j.detector.Without(log.PodUID)
	}
	j.wait(limit / 2)
	j.wantStalled(t, true)
}

func TestTheSampleHasTheEndsOfEachRole(t *testing.T) {
	candidates := []Candidate{{Pod: "launcher", Role: "launcher"}, {Pod: "head", Role: "x-head"}}
	for i := range 1000 {
		candidates = append(candidates, Candidate{Pod: fmt.Sprint("w-", 1000-i), Role: "worker"})
	}

	chosen := sample(candidates)
	if len(chosen) != maxLogs {
		t.Errorf("%d pods were chosen", len(chosen))
	}
	for _, want := range []string{"launcher", "head", "w-1", "w-1000"} {
		if !slices.ContainsFunc(chosen, func(c Candidate) bool { return c.Pod == want }) {
			t.Errorf("%s is not among %v", want, chosen)
		}
	}
}
