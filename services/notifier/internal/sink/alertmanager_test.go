package sink

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
)

// wantPosted checks the last request to Alertmanager. Each alert is written like "firing warning".
func wantPosted(t *testing.T, service *fakeService, want ...string) {
	t.Helper()
	var alerts []struct {
		Labels map[string]string
		EndsAt time.Time
	}
	if err := json.Unmarshal([]byte(service.lastRequest(t).body), &alerts); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, alert := range alerts {
		state := "ended"
		if alert.EndsAt.After(time.Now()) {
			state = "firing"
		}
		got = append(got, state+" "+alert.Labels["severity"])
	}
	if !slices.Equal(got, want) {
		t.Errorf("posted %q, want %q", got, want)
	}
}

func TestAlertmanagerEndsOldLabelsAndRepeatsEndingsOnRefresh(t *testing.T) {
	target, service := startSink(t, "alertmanager")
	refresh := func(open ...*Message) {
		t.Helper()
		if err := target.Sink.(Refresher).Refresh(t.Context(), open); err != nil {
			t.Fatal(err)
		}
	}

	refresh()
	if len(service.received()) != 0 {
		t.Error("Alertmanager was called with nothing to say")
	}

	mustSend(t, target, openedMessage())
	wantPosted(t, service, "firing warning")
	mustSend(t, target, escalatedMessage())
	wantPosted(t, service, "ended warning", "firing critical")
	refresh(escalatedMessage())
	wantPosted(t, service, "ended warning", "firing critical")

	// The first labels fire again, so their ending must not be repeated.
	mustSend(t, target, openedMessage())
	refresh(openedMessage())
	wantPosted(t, service, "ended critical", "firing warning")
}
