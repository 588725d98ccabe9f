package alerts

import (
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestATaskThatAsksIsAnnouncedOnceAcrossAFailoverAndPagesNobody(t *testing.T) {
	r := newRig(t)
	webhook, sinksYAML := r.webhookSink("team")
	chat, pagerDuty := startFakeService(t, "discord"), startFakeService(t, "pagerduty")
	r.writeRules("sinks:" + sinksYAML +
		"\n- {name: chat, type: discord, url: " + r.secretFile(chat.url) + "}" +
		"\n- {name: pager, type: pagerduty, url: " + r.secretFile(pagerDuty.url) +
		", token: " + r.secretFile("k") + "}")
	taskBecomes := func(state events.State) {
		data := podData("ml/llm", 0, state, "")
		data.Pod = nil
		data.Task.State = state
		data.Task.Annotations = map[string]string{events.NotifyAnnotation: "Started, finished"}
		r.publish(events.TypeOf(events.KindTask, string(state)), data)
	}

	leader := r.startNotifier()
	taskBecomes(events.StateRunning)
	chat.waitForText("notice")
	successor := r.startNotifier()
	leader.Stop()
	taskBecomes(events.StateSuspended)
	taskBecomes(events.StateRunning)
	taskBecomes(events.StateSucceeded)

	chat.waitForText("has succeeded")
	successor.waitForCursor("pager")
	webhook.wantAlerts("resolved ml/llm", "resolved ml/llm")
	if chats, pages := len(chat.received()), len(pagerDuty.allAttempts()); chats != 2 || pages != 0 {
		t.Errorf("%d messages to the chat, and %d to the pager", chats, pages)
	}
	if title := webhook.receivedEvents()[1].Data.Alert.Title; !strings.HasSuffix(title, "has succeeded.") {
		t.Errorf("the webhook's second message is %q", title)
	}
}
