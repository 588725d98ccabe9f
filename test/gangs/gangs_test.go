package gangs

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

func gangNamed(t *testing.T, name string) corpus.Gang {
	gangs := corpus.LoadGangs(t)
	return gangs[slices.IndexFunc(gangs, func(gang corpus.Gang) bool { return gang.Name == name })]
}

func isRight(gang corpus.Gang, cause *events.Cause) bool {
	says := regexp.MustCompile("(?i)" + gang.Want.Says).MatchString(cause.Summary)
	return says && ptr.Equal(cause.Rank, gang.Want.Rank) && slices.Contains(gang.Want.Faults, cause.Fault)
}

// check wants the right cause on the task and in the last word of one alert. The alert's
// earlier messages may say less, but must blame no victim and not the wrong side.
func check(t *testing.T, p *player) {
	t.Helper()
	want := p.gang.Want
	if cause := p.taskCause(t); !isRight(p.gang, cause) {
		t.Errorf("the task's cause is %s, rank %d: %s", cause.Fault, ptr.Deref(cause.Rank, -1), cause.Summary)
	}

	alerts := p.eventsOf(events.KindAlert)
	for i, alert := range alerts {
		cause := alert.Data.Cause
		t.Logf("%s %s: %s", alert.Time.Sub(p.firstExitAt), alert.Type.Verb(), alert.Data.Alert.Title)

		blamesVictim := want.Rank != nil && cause.Rank != nil && *cause.Rank != *want.Rank
		wrongSide := cause.Fault != events.FaultUnknown && !slices.Contains(want.Faults, cause.Fault)
		if blamesVictim || wrongSide || (alert.Type == events.AlertOpened) != (i == 0) {
			t.Errorf("message %d is wrong", i+1)
		}
	}
	if len(alerts) == 0 || !isRight(p.gang, alerts[len(alerts)-1].Data.Cause) {
		t.Error("the last message is not right")
	}
	if held := p.openedAt.Sub(p.firstExitAt); held > 5*time.Second {
		t.Errorf("the alert was held for %s", held)
	}
}

func TestEachGangGivesOneAlertThatNamesItsCulprit(t *testing.T) {
	setups := map[string]setup{
		"logs":                {},
		"slow logs":           {fetchTakes: 1500 * time.Millisecond},
		"the owner deletes":   {ownerDeletesPeers: true},
		"termination message": {inMessages: true},
	}
	for name, s := range setups {
		for _, gang := range corpus.LoadGangs(t) {
			t.Run(name+"/"+gang.Name, func(t *testing.T) { check(t, play(gang, s)) })
		}
	}
}

// enlarged returns a gang of 1,000 ranks, whose new ranks are copies of one victim that end a little later.
func enlarged(gang corpus.Gang) corpus.Gang {
	victim := gang.Ranks[(ptr.Deref(gang.Want.Rank, 0)+1)%len(gang.Ranks)]
	for rank := len(gang.Ranks); rank < 1000; rank++ {
		added := victim
		added.Rank = rank
		added.IP = fmt.Sprintf("10.245.%d.%d", rank/250, rank%250)
		added.EndedAt += float64(rank%300) / 100
		gang.Ranks = append(gang.Ranks, added)
	}
	return gang
}

func TestAThousandRanksCostFewReads(t *testing.T) {
	for _, gang := range corpus.LoadGangs(t) {
		t.Run(gang.Name, func(t *testing.T) {
			p := play(enlarged(gang), setup{})
			check(t, p)
			if p.reads > 32 {
				t.Errorf("%d logs were read", p.reads)
			}
		})
	}
}

func TestTheCulpritsErrorIsAmongItsLastLines(t *testing.T) {
	p := play(gangNamed(t, "exception-8-per-pod"), setup{})
	cause := p.taskCause(t)
	if !strings.Contains(cause.Summary, "(rank 2, worker ") {
		t.Errorf("the summary does not name the worker: %s", cause.Summary)
	}

	isCulpritsLog := func(e *events.Event) bool { return e.Data.Log != nil && e.Name() == cause.Pod }
	index := slices.IndexFunc(p.published, isCulpritsLog)
	lines := p.published[index].Data.Log.Lines
	if len(lines) > 50 || !strings.Contains(strings.Join(lines, "\n"), "KeyError: 'label'") {
		t.Errorf("its %d last lines are %q", len(lines), lines)
	}
}

func TestVictimsAreMarkedAndBlameNobody(t *testing.T) {
	for _, name := range []string{"exception", "hang"} {
		p := play(gangNamed(t, name), setup{})
		last := map[string]*events.Cause{}
		for _, e := range p.eventsOf(events.KindPod) {
			last[e.Name()] = e.Data.Cause
		}
		if cause := last["train-0-abcde"]; !cause.Victim || cause.Fault != events.FaultUnknown {
			t.Errorf("in %s, rank 0 has the cause %+v", name, cause)
		}
	}
}

func TestUnreadPodsOfALargeGangArePresumedToBeVictims(t *testing.T) {
	p := play(enlarged(gangNamed(t, "exception")), setup{})
	blamed := map[string]bool{}
	for _, e := range p.eventsOf(events.KindPod) {
		blamed[e.Name()] = e.Data.Cause != nil && !e.Data.Cause.Victim
		isPresumed := e.Data.Cause != nil && e.Data.Cause.Victim && e.Data.Cause.Signature == ""
		if isPresumed && !strings.HasPrefix(e.Data.Cause.Summary, "Another pod's failure probably") {
			t.Fatalf("the summary of %s does not lead with its cause: %s", e.Name(), e.Data.Cause.Summary)
		}
	}
	maps.DeleteFunc(blamed, func(_ string, isBlamed bool) bool { return !isBlamed })

	// Those that exit before the first victim's log has been weighed cannot be told yet.
	if !blamed["train-2-abcde"] || len(blamed) > 100 {
		t.Errorf("%d pods are not victims, and the culprit is among them: %t", len(blamed), blamed["train-2-abcde"])
	}
}

func TestAPresumedVictimWhoseLogIsSilentIsTheCulprit(t *testing.T) {
	gang := gangNamed(t, "exception-then-upload")
	gang.Ranks[0].Log = gang.Ranks[0].Log[:5]

	cause := play(gang, setup{}).taskCause(t)
	if ptr.Deref(cause.Rank, -1) != 0 || cause.Victim || cause.Fault != events.FaultUser {
		t.Errorf("got %+v", cause)
	}
}

func TestAShardThatFinishedLongAgoDidNotLeaveEarly(t *testing.T) {
	const hour = 3600
	victim := gangNamed(t, "exception").Ranks[0]
	victim.Log = []corpus.TimedLine{{At: 8 * hour, Text: "RuntimeError: NCCL error: ncclRemoteError"}}
	victim.EndedAt = 8 * hour
	gang := corpus.Gang{Ranks: []corpus.Rank{victim, {Rank: 1, EndedAt: 100}}}

	if cause := play(gang, setup{}).taskCause(t); !cause.Victim || cause.Rank != nil {
		t.Errorf("got %+v", cause)
	}
}

func TestAHungRankIsNamedHoweverItEnds(t *testing.T) {
	for _, s := range []setup{{}, {inMessages: true}} {
		for _, exitCode := range []int{1, 137, 143} {
			gang := gangNamed(t, "hang")
			gang.Ranks[2].DeletedAt = 0 // Something in its pod kills it.
			gang.Ranks[2].ExitCode = exitCode
			check(t, play(gang, s))
		}
	}
}

func TestAGangOfOnlyVictimsBlamesNoRank(t *testing.T) {
	gang := gangNamed(t, "hang")
	gang.Ranks[2] = gang.Ranks[1]
	gang.Ranks[2].Rank = 2

	cause := play(gang, setup{}).taskCause(t)
	if !cause.Victim || cause.Rank != nil || cause.Node != "" || cause.Fault != events.FaultUnknown {
		t.Errorf("got %+v", cause)
	}
}

func TestAGangWithSilentLogsBlamesTheFirstToExit(t *testing.T) {
	gang := gangNamed(t, "exception")
	for i := range gang.Ranks {
		gang.Ranks[i].Log = gang.Ranks[i].Log[:5]
	}

	cause := play(gang, setup{}).taskCause(t)
	if ptr.Deref(cause.Rank, -1) != 2 || cause.Fault != events.FaultUser {
		t.Errorf("got %+v", cause)
	}
}

func TestALogThatComesTooLateCorrectsTheAlert(t *testing.T) {
	p := play(gangNamed(t, "store-unreachable"), setup{fetchTakes: 8 * time.Second})
	if held := p.openedAt.Sub(p.firstExitAt); held > 5*time.Second {
		t.Errorf("the alert was held for %s", held)
	}

	alerts := p.eventsOf(events.KindAlert)
	toldPeople := slices.ContainsFunc(alerts, func(e *events.Event) bool {
		return e.Data.Alert.Change == events.ChangeCause && isRight(p.gang, e.Data.Cause)
	})
	if !toldPeople {
		t.Errorf("no update gives the right cause: the last is %+v", alerts[len(alerts)-1].Data.Alert)
	}
}

func TestWithNoPermissionForLogsTheCauseSaysSo(t *testing.T) {
	p := play(gangNamed(t, "exception"), setup{forbidden: true})
	if cause := p.taskCause(t); !cause.LogForbidden || ptr.Deref(cause.Rank, -1) != 2 {
		t.Errorf("got %+v", cause)
	}
	if held := p.openedAt.Sub(p.firstExitAt); held > time.Second {
		t.Errorf("the alert was held for %s", held)
	}
}

func TestLonePodsLogsAreReadRight(t *testing.T) {
	var logs []corpus.Log
	for _, name := range []string{"tuned", "round1", "round2", "round3"} {
		logs = append(logs, corpus.LoadLogs(t, name)...)
	}
	for _, log := range logs {
		if log.Name == "ray-local-actor-dies-unexplained" {
			// A known miss: Ray's error does not say whether the dead actor was in this pod or another.
			continue
		}
		setups := []setup{{}}
		if len(log.Log) <= 4096 { // The kubelet allows no longer termination message.
			setups = append(setups, setup{inMessages: true})
		}
		for _, s := range setups {
			if cause := playLonePod(t, log, s); !isReadRight(log, cause) {
				t.Errorf("%s, %+v: got %s, victim %t: %s", log.Name, s, cause.Fault, cause.Victim, cause.Summary)
			}
		}
	}
}

func playLonePod(t *testing.T, log corpus.Log, s setup) *events.Cause {
	rank := corpus.Rank{ExitCode: log.ExitCode, EndedAt: 10}
	for _, text := range log.Lines() {
		rank.Log = append(rank.Log, corpus.TimedLine{At: 9, Text: text})
	}
	return play(corpus.Gang{Ranks: []corpus.Rank{rank}}, s).taskCause(t)
}

func isReadRight(log corpus.Log, cause *events.Cause) bool {
	says := regexp.MustCompile("(?i)" + log.Says).MatchString(cause.Summary)
	return says && cause.Fault == log.Fault && cause.Victim == log.Victim
}
