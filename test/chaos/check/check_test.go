package check

import (
	"go/build"
	"maps"
	"slices"
	"strings"
	"testing"
)

// testCase alters the evidence of a correct run, and says what the checker must then find.
type testCase struct {
	name  string
	alter func(*Evidence)
	// want lists the classes of problem in the order of their texts. It is nil if the run must pass.
	want []Class
}

func runCases(t *testing.T, cases []testCase) { runCasesOn(t, correctRun, cases) }

func runCasesOn(t *testing.T, newRun func() *Evidence, cases []testCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			e := newRun()
			c.alter(e)
			e.numberFrom(1)

			report := Run(*e)
			if got := slices.Sorted(maps.Keys(report.Problems)); !slices.Equal(got, c.want) {
				t.Errorf("want %q, got:\n%s", c.want, report.Describe(5))
			}
		})
	}
}

func TestFindsLostRepeatedAndInventedEvents(t *testing.T) {
	const failedPod = `"pod": {"uid": "u", "state": "failed"}`
	runCases(t, []testCase{
		{
			name:  "a correct run",
			alter: func(*Evidence) {},
		},
		{
			name:  "a lost event",
			alter: func(e *Evidence) { e.drop(podRunning) },
			want:  []Class{Lost},
		},
		{
			name:  "a lost deletion",
			alter: func(e *Evidence) { e.drop(podDeleted) },
			want:  []Class{Lost, WrongFinalState},
		},
		{
			name:  "a repeat",
			alter: func(e *Evidence) { e.Stream = append(e.Stream, e.Stream[podFailed]) },
			want:  []Class{Twice},
		},
		{
			name:  "a repeat under a new id",
			alter: func(e *Evidence) { e.publish("pod.failed", "new", `"revision": 5, `+failedPod) },
			want:  []Class{Twice},
		},
		{
			name:  "two events swapped",
			alter: func(e *Evidence) { slices.Reverse(e.Stream[podRunning:podDeleted]) },
			want:  []Class{OutOfOrder},
		},
		{
			name: "two events swapped, with rising revisions",
			alter: func(e *Evidence) {
				slices.Reverse(e.Stream[podRunning:podDeleted])
				e.Stream[podRunning].Event.Data.Revision = 2
				e.Stream[podFailed].Event.Data.Revision = 3
			},
			want: []Class{OutOfOrder},
		},
		{
			name:  "an update",
			alter: func(e *Evidence) { e.publish("pod.updated", "new", `"revision": 5, `+failedPod) },
		},
		{
			name:  "an update with an old revision",
			alter: func(e *Evidence) { e.publish("pod.updated", "new", `"revision": 4, `+failedPod) },
			want:  []Class{OutOfOrder},
		},
		{
			name:  "a second outcome",
			alter: func(e *Evidence) { e.publish("pod.stopped", "new", `"revision": 5, `+failedPod) },
			want:  []Class{Invented},
		},
		{
			name:  "a pod that never existed",
			alter: func(e *Evidence) { e.publish("pod.created", "new", `"pod": {"uid": "x"}`) },
			want:  []Class{Invented},
		},
		{
			name:  "an event with no id",
			alter: func(e *Evidence) { e.publish("pod.updated", "", failedPod) },
			want:  []Class{Invented},
		},
	})
}

func TestFindsWritesByADeposedLeader(t *testing.T) {
	runCases(t, []testCase{
		{
			name:  "a successor",
			alter: func(e *Evidence) { e.setTerms("a", "a", "b", "b") },
		},
		{
			name:  "a deposed leader",
			alter: func(e *Evidence) { e.setTerms("a", "b", "a", "b") },
			want:  []Class{Deposed},
		},
	})
}

func TestAllowsALossOnlyInsideARealGap(t *testing.T) {
	runCases(t, []testCase{
		{
			name: "a loss in a gap",
			alter: func(e *Evidence) {
				e.drop(podRunning)
				e.reportGap("pods", 5, 15)
			},
		},
		{
			name: "a loss before a gap",
			alter: func(e *Evidence) {
				e.drop(podRunning)
				e.reportGap("pods", 11, 15)
			},
			want: []Class{Lost},
		},
		{
			name: "a loss in another watch's gap",
			alter: func(e *Evidence) {
				e.drop(podRunning)
				e.reportGap("jobs", 5, 15)
			},
			want: []Class{Lost},
		},
		{
			name: "a loss in a gap where no history was lost",
			alter: func(e *Evidence) {
				e.drop(podRunning)
				e.reportGap("pods", 5, 15)
				e.HistoryLost = nil
			},
			want: []Class{Lost},
		},
		{
			name: "a loss in a gap when no loss is allowed",
			alter: func(e *Evidence) {
				e.drop(podRunning)
				e.reportGap("pods", 5, 15)
				e.AllowNoLoss = true
			},
			want: []Class{Lost},
		},
		{
			name: "a deletion in a gap that is never published",
			alter: func(e *Evidence) {
				e.drop(podDeleted)
				e.reportGap("pods", 25, 35)
			},
			want: []Class{WrongFinalState},
		},
		{
			name: "the state unknown after a gap",
			alter: func(e *Evidence) {
				e.missFailure()
				e.reportGap("pods", 15, 35)
			},
		},
		{
			name:  "the state unknown with no gap",
			alter: func(e *Evidence) { e.missFailure() },
			want:  []Class{Lost, WrongFinalState, WrongRecord},
		},
	})
}

func TestFindsWrongRowsInTheArchive(t *testing.T) {
	runCases(t, []testCase{
		{
			name:  "a missing row",
			alter: func(e *Evidence) { delete(e.Archive.Rows, Key{"pod", "u"}) },
			want:  []Class{WrongRecord},
		},
		{
			name:  "a stale row",
			alter: func(e *Evidence) { e.Archive.Rows[Key{"task", "u"}] = Row{State: "running", Task: "u"} },
			want:  []Class{WrongRecord},
		},
		{
			name:  "an event archived twice",
			alter: func(e *Evidence) { e.Archive.Events["podfailed"] = 2 },
			want:  []Class{WrongRecord},
		},
	})
}

func TestRequiresOneAlertForAFailedTask(t *testing.T) {
	runCases(t, []testCase{
		{
			name: "no alert",
			alter: func(e *Evidence) {
				e.drop(alertOpened)
				e.Calls = nil
			},
			want: []Class{WrongAlert},
		},
		{
			name: "a second alert",
			alter: func(e *Evidence) {
				e.publish("alert.opened", "new", `"alert": {"id": "b"}, "task": {"id": "u"}`)
			},
			want: []Class{WrongAlert},
		},
		{
			name: "a terminating alert for a pod that is not terminating",
			alter: func(e *Evidence) {
				e.publish("alert.opened", "new", `"alert": {"id": "b", "rule": "terminating"}, "task": {"id": "u"}`)
			},
			want: []Class{WrongAlert},
		},
		{
			name:  "an alert about no task",
			alter: func(e *Evidence) { e.publish("alert.opened", "new", `"alert": {"id": "b"}`) },
		},
	})
}

func TestRequiresOneWebhookCallUnlessAFaultExplainsMore(t *testing.T) {
	runCases(t, []testCase{
		{
			name:  "no call",
			alter: func(e *Evidence) { e.Calls = nil },
			want:  []Class{Undelivered},
		},
		{
			name:  "a call under a new id",
			alter: func(e *Evidence) { e.callWebhook(50, "new") },
			want:  []Class{WrongAlert},
		},
		{
			name:  "a repeated call",
			alter: func(e *Evidence) { e.callWebhook(50, "alert") },
			want:  []Class{Repeated},
		},
		{
			name: "a call repeated after a crash",
			alter: func(e *Evidence) {
				e.callWebhook(50, "alert")
				e.NotifierInterrupted = []Span{{at(22), at(23)}}
			},
		},
		{
			name: "a call repeated after a much later crash",
			alter: func(e *Evidence) {
				e.callWebhook(50, "alert")
				e.NotifierInterrupted = []Span{{at(40), at(41)}}
			},
			want: []Class{Repeated},
		},
	})
}

func TestRequiresThatABystanderIsNotHeldUp(t *testing.T) {
	// The failure is written at second 20.
	storeFailureAt := func(second int, isBystander bool) func(*Evidence) {
		return func(e *Evidence) {
			e.Ledger.Objects[0].IsBystander = isBystander
			e.Stream[podFailed].Stored = at(second)
		}
	}
	runCases(t, []testCase{
		{name: "in time", alter: storeFailureAt(25, true)},
		{name: "late", alter: storeFailureAt(26, true), want: []Class{HeldUp}},
		{name: "another pod that is late", alter: storeFailureAt(26, false)},
	})
}

func TestRequiresAnOversizedPodToSayWhatWasTrimmed(t *testing.T) {
	publish := func(trimmed bool, kept, omitted int) func(*Evidence) {
		return func(e *Evidence) {
			e.Ledger.Objects[0].OversizedContainers = 512
			data := &e.Stream[podFailed].Event.Data
			data.Trimmed = trimmed
			data.Pod.Containers = make([]struct{}, kept)
			data.Pod.OmittedContainers = omitted
		}
	}
	wrong := []Class{WrongTrimming}
	runCases(t, []testCase{
		{name: "trimmed", alter: publish(true, 12, 500)},
		{name: "trimmed in silence", alter: publish(false, 12, 500), want: wrong},
		{name: "a wrong count", alter: publish(true, 12, 0), want: wrong},
		{name: "no container kept", alter: publish(true, 0, 512), want: wrong},
	})
}

func TestFailsIfItsCopyOfTheStreamLacksAMessage(t *testing.T) {
	e := correctRun()
	e.numberFrom(2)
	if report := Run(*e); len(report.Problems[IncompleteCopy]) != 1 {
		t.Errorf("want one missing sequence, got:\n%s", report.Describe(5))
	}
}

func TestCheckerAndWorkloadImportNothingFromTheProduct(t *testing.T) {
	for _, dir := range []string{".", "../workload"} {
		pkg, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			isChecker := strings.HasSuffix(path, "/test/chaos/check")
			if strings.Contains(path, "taskwire") && !isChecker {
				t.Errorf("package %s imports %s", pkg.Name, path)
			}
		}
	}
}
