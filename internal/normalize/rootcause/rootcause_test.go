package rootcause

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// at is a time, in seconds from the start of the test.
func at(second int) time.Time { return time.Date(2026, 3, 1, 3, 0, second, 0, time.UTC) }

func exit(code int, signature string, fault events.Fault) *events.Cause {
	return &events.Cause{Code: events.CauseExitCode, ExitCode: &code, Signature: signature, Fault: fault}
}

func failure(pod string, second int) Failure {
	return Failure{UID: pod, Cause: &events.Cause{Code: events.CauseExitCode, Pod: pod, At: at(second)}}
}

// podOf is the pod that a cause names, or empty if there is no cause.
func podOf(cause *events.Cause) string {
	if cause == nil {
		return ""
	}
	return cause.Pod
}

func TestWhichFailuresOnlyFollowFromAnother(t *testing.T) {
	const user, unknown = events.FaultUser, events.FaultUnknown
	for _, test := range []struct {
		name  string
		cause *events.Cause
		want  symptomScore
	}{
		{name: "an OOM kill", cause: &events.Cause{Code: events.CauseOOMKilled}, want: scoreOwnReason},
		{name: "a signature with a fault", cause: exit(1, "cuda_oom", user), want: scoreOwnReason},
		{name: "a segmentation fault", cause: exit(139, "", user), want: scoreUnusualExit},
		{name: "exit code 1", cause: exit(1, "", user), want: scoreFollowOn},
		{name: "any Python exception", cause: exit(1, "python_exception", user), want: scoreFollowOn},
		{name: "an NCCL abort", cause: exit(134, "nccl_timeout", unknown), want: scoreFollowOn},
		{name: "nothing known", cause: &events.Cause{Code: events.CauseUnknown}, want: scoreNoInformation},
	} {
		if got := scoreOf(test.cause); got != test.want {
			t.Errorf("%s: score %d, want %d", test.name, got, test.want)
		}
		if got := FollowsAnotherFailure(test.cause); got != (test.want == scoreFollowOn) {
			t.Errorf("%s: FollowsAnotherFailure = %v", test.name, got)
		}
	}
}

func TestCompareGoesByTimeThenSymptomThenRank(t *testing.T) {
	inOrder := []*events.Cause{
		{At: at(1), Code: events.CauseUnknown},
		{At: at(2), Code: events.CauseOOMKilled, Rank: new(7)},
		{At: at(2), Code: events.CauseExitCode, Rank: new(0), Pod: "z"},
		{At: at(2), Code: events.CauseExitCode, Rank: new(1), Pod: "a"},
		{At: at(2), Code: events.CauseExitCode, Rank: new(1), Pod: "b"},
	}
	for i := 1; i < len(inOrder); i++ {
		if Compare(inOrder[i-1], inOrder[i]) >= 0 {
			t.Errorf("%+v does not come before %+v", inOrder[i-1], inOrder[i])
		}
	}
}

func TestChooseWeighsEarlierFailuresAgainstALivePodsTrouble(t *testing.T) {
	failed := Failures{First: new(failure("first", 10))}
	recovered := Failures{First: failed.First, Recovered: true}
	for _, test := range []struct {
		name        string
		failures    Failures
		trouble     TroubleKind
		troubleAt   int
		wantFinal   string
		wantOngoing string
	}{
		{name: "all is well"},
		{name: "a pod has failed", failures: failed, wantFinal: "first"},
		{name: "a pod crashes", trouble: Crashing, wantFinal: "live", wantOngoing: "live"},
		{name: "a crash follows a failure", failures: failed, trouble: Crashing, troubleAt: 20, wantFinal: "first"},
		{
			name: "a node was lost earlier", failures: failed, trouble: Failing, troubleAt: 5,
			wantFinal: "live", wantOngoing: "live",
		},
		{
			name: "a peer is about to fail", failures: failed, trouble: Failing, troubleAt: 20,
			wantFinal: "first", wantOngoing: "first",
		},
		{
			name: "new trouble after a recovery", failures: recovered, trouble: Failing, troubleAt: 20,
			wantFinal: "first", wantOngoing: "live",
		},
		{
			name: "the replacement cannot start", failures: failed, trouble: Blocked, troubleAt: 20,
			wantFinal: "first", wantOngoing: "live",
		},
	} {
		choice := test.failures.Choose(&Trouble{Failure: failure("live", test.troubleAt), Kind: test.trouble})
		var final string
		if choice.Final != nil {
			final = choice.Final.UID
		}
		if final != test.wantFinal || podOf(choice.Ongoing) != test.wantOngoing {
			t.Errorf("%s: final %q, ongoing %q", test.name, final, podOf(choice.Ongoing))
		}
	}
}

func TestReviewSetsAsideWhatTheTaskHasOutlived(t *testing.T) {
	for _, test := range []struct {
		name          string
		alwaysRetries bool
		progress      Progress
		wantFirst     string
	}{
		{name: "the earliest failure stands", progress: Progress{NewestPodCreatedAt: at(15)}, wantFirst: "early"},
		{name: "a Job keeps it after a recovery", progress: Progress{AllReplicasRunning: true}, wantFirst: "early"},
		{name: "a Deployment forgets it", progress: Progress{AllReplicasRunning: true, LongRunning: true}},
		{
			name: "a replaced executor does not count", alwaysRetries: true,
			progress: Progress{NewestPodCreatedAt: at(15)}, wantFirst: "late",
		},
	} {
		var failures Failures
		for _, pod := range []Failure{failure("late", 20), failure("early", 10)} {
			failures.AddFailedPod(FailedPod{Failure: pod, JustFailed: true, OwnerAlwaysRetries: test.alwaysRetries})
		}
		failures.Review(test.progress)

		var first string
		if failures.First != nil {
			first = failures.First.UID
		}
		if first != test.wantFirst || failures.Recovered != test.progress.AllReplicasRunning {
			t.Errorf("%s: first %q, recovered %v", test.name, first, failures.Recovered)
		}
	}
}
