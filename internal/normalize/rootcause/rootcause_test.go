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
			wantFinal: "live", wantOngoing: "live",
		},
		{name: "an interruption is over", failures: Failures{First: failed.First, Recovered: true, Outlived: true}},
		{
			name: "a failure is not retried", wantFinal: "fatal",
			failures: Failures{First: failed.First, Decisive: new(failure("fatal", 5))},
		},
		{
			name: "the replacement cannot start", failures: failed, trouble: Blocked, troubleAt: 20,
			wantFinal: "first", wantOngoing: "live",
		},
	} {
		choice := test.failures.Choose(Trouble{Failure: failure("live", test.troubleAt), Kind: test.trouble})
		var final string
		if choice.Final != nil {
			final = choice.Final.UID
		}
		if final != test.wantFinal || podOf(choice.Ongoing) != test.wantOngoing {
			t.Errorf("%s: final %q, ongoing %q", test.name, final, podOf(choice.Ongoing))
		}
	}
}

func TestOnlyAServiceForgetsAFailureWhenAllItsPodsRun(t *testing.T) {
	for _, longRunning := range []bool{false, true} {
		var failures Failures
		failures.Add(failure("late", 20))
		failures.Add(failure("early", 10))
		failures.NoteAllRunning(longRunning)

		remembered := failures.First != nil && failures.First.UID == "early"
		if remembered == longRunning || !failures.Recovered {
			t.Errorf("long-running %v: %+v", longRunning, failures)
		}
	}
}

func TestARevisedFailureOfAnEarlierRunDoesNotTakeOver(t *testing.T) {
	var failures Failures
	failures.Add(failure("root", 10))
	failures.StartRun(failure("second", 50), at(12))

	failures.Revise(failure("root", 10))
	failures.Revise(failure("victim", 12))
	if failures.First.UID != "second" {
		t.Errorf("the cause went back to %s", failures.First.UID)
	}

	failures.Revise(failure("peer of the second", 40))
	if failures.First.UID != "peer of the second" {
		t.Errorf("an earlier failure of the same run lost to %s", failures.First.UID)
	}
}

func TestThePodThatAnOwnerNamesIsBlamedUnlessItIsAVictim(t *testing.T) {
	const user, unknown = events.FaultUser, events.FaultUnknown
	oomKill := &events.Cause{Code: events.CauseOOMKilled}
	for _, test := range []struct {
		name        string
		root, named *events.Cause
		namedAt     int
		want        string
	}{
		{name: "an exit code of its own", root: oomKill, named: exit(42, "", user), namedAt: 12, want: "named"},
		{name: "a plain exit just after", root: oomKill, named: exit(1, "", user), namedAt: 12, want: "root"},
		{name: "an abort just after", root: exit(1, "", user), named: exit(134, "", user), namedAt: 12, want: "root"},
		{name: "a plain exit much later", root: oomKill, named: exit(1, "", user), namedAt: 100, want: "named"},
		{name: "two shards alike", root: exit(1, "", user), named: exit(1, "", user), namedAt: 12, want: "named"},
		{name: "a time-out", root: oomKill, named: exit(1, "nccl_timeout", unknown), namedAt: 610, want: "root"},
		{name: "an error of its own", root: oomKill, named: exit(1, "cuda_oom", user), namedAt: 12, want: "named"},
	} {
		root, named := *test.root, *test.named
		root.At = at(10)
		named.At = at(test.namedAt)

		var failures Failures
		failures.Add(Failure{UID: "root", Cause: &root})
		failures.Blame(Failure{UID: "named", Cause: &named})
		if got := failures.Choose(Trouble{}).Final.UID; got != test.want {
			t.Errorf("%s: blamed %s, want %s", test.name, got, test.want)
		}
	}
}
