package rules

import "testing"

func TestSinkTraits(t *testing.T) {
	type traits struct{ humanReadable, showsLogs, skipsMinorUpdates bool }
	traitsOf := func(sink *Sink) traits {
		return traits{
			humanReadable:     sink.HumanReadable(),
			showsLogs:         sink.ShowsLogs(),
			skipsMinorUpdates: sink.SkipsMinorUpdates(),
		}
	}
	forPeople := traits{humanReadable: true, showsLogs: true}
	forPrograms := map[string]traits{
		"pagerduty":    {showsLogs: true, skipsMinorUpdates: true},
		"alertmanager": {},
		"webhook":      {},
	}

	for _, typeName := range SinkTypes() {
		want, isProgram := forPrograms[typeName]
		if !isProgram {
			want = forPeople
		}
		if got := traitsOf(&Sink{Type: typeName}); got != want {
			t.Errorf("%s: got %+v, want %+v", typeName, got, want)
		}
	}
	if got := traitsOf(&Sink{Type: "webhook", Template: "{}"}); got != forPeople {
		t.Errorf("a webhook with a template: got %+v, want %+v", got, forPeople)
	}
}
