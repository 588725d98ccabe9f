package sink

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestOutsideTextCannotMentionAnyoneOrAddMarkup(t *testing.T) {
	const outside = "<!channel> @all [x](y) ``` &\r\nnext"
	// The strings below are as they stand in the JSON body, where a backslash is doubled.
	const defused = "<\u200b!channel> @\u200ball [x](y) ``` &"
	const markdown = "<\u200b!channel\\\\> @\u200ball \\\\[x\\\\](y) \\\\`\\\\`\\\\` &"
	wantBySinkType := map[string]string{
		"slack":        "&lt;!channel&gt; @all [x](y) ``` &amp;",
		"telegram":     "&lt;\u200b!channel&gt; @\u200ball [x](y) ``` &amp;",
		"discord":      markdown,
		templated:      markdown,
		"teams":        defused,
		"feishu":       defused,
		"dingtalk":     defused,
		"alertmanager": defused,
	}
	for sinkType, want := range wantBySinkType {
		t.Run(sinkType, func(t *testing.T) {
			target, service := startSink(t, sinkType)
			msg := openedMessage()
			msg.Event.Data.Alert.Title = outside
			msg.Event.Data.Cause.Message = outside
			msg.Log = []string{outside}
			mustSend(t, target, msg)

			body := service.lastRequest(t).body
			if !strings.Contains(body, "Message: "+want) {
				t.Errorf("the body lacks %q:\n%s", want, body)
			}
			for _, unescaped := range []string{"<!channel", `\r`, `\nnext`} {
				if strings.Contains(body, unescaped) {
					t.Errorf("the body has %q:\n%s", unescaped, body)
				}
			}
		})
	}
}

func TestAPodThatIsNotToBlameIsOnlyAnExample(t *testing.T) {
	target, service := startSink(t, "slack")
	msg := openedMessage()
	msg.Event.Data.Cause = &events.Cause{Code: events.CauseExitCode, Victim: true, Pod: "llm-0"}
	mustSend(t, target, msg)

	if body := service.lastRequest(t).body; !strings.Contains(body, "for example pod llm-0") {
		t.Errorf("the body is:\n%s", body)
	}
}

func TestAnOversizedMessageIsCutToTheServicesLimit(t *testing.T) {
	// Each limit is on the whole body. Where a service limits only the text, there is room for the JSON around it.
	limitBySinkType := map[string]int{
		"slack":    3000 + 500,
		"discord":  2000 + 200,
		"telegram": 4096 + 200,
		"teams":    14_000,
		"feishu":   20_000,
		"dingtalk": 20_000,
		templated:  2*4000 + 300,
	}
	for sinkType, limit := range limitBySinkType {
		t.Run(sinkType, func(t *testing.T) {
			msg := openedMessage()
			msg.Log = append(slices.Repeat([]string{strings.Repeat("界&*", 500)}, 50), "the last line")
			task := events.AlertTask{TaskRef: events.TaskRef{Name: strings.Repeat("x", 200)}}
			msg.Event.Data.Alert.Tasks = slices.Repeat([]events.AlertTask{task}, 256)
			target, service := startSink(t, sinkType)
			mustSend(t, target, msg)

			body := service.lastRequest(t).body
			if len(body) > limit || len(body) < limit/2 {
				t.Errorf("the body has %d bytes, want nearly %d", len(body), limit)
			}
			if !utf8.ValidString(body) {
				t.Error("a character was cut in two")
			}
			for _, want := range []string{"Job ml/llm failed.", "more lines", "the last line", "tasks/task-1"} {
				if !strings.Contains(body, want) {
					t.Errorf("the body lacks %q", want)
				}
			}
		})
	}
}

func TestFitDropsTheLeastUsefulPartsFirst(t *testing.T) {
	full := content{
		title: strings.Repeat("T", 60),
		facts: []string{"fact-1", "fact-2", "fact-3", "fact-4", "fact-5"},
		log:   []string{"log-1", "log-2", "log-3", "log-4", "log-5"},
		link:  "link",
	}
	// No version is small enough, so fit goes through all of its steps.
	var steps []string
	fit(full, 1, func(c content) string {
		steps = append(steps, fmt.Sprint(len(c.title), c.facts, c.log, c.link))
		return "too large"
	})

	want := []string{
		"60 [fact-1 fact-2 fact-3 fact-4 fact-5] [log-1 log-2 log-3 log-4 log-5]link",
		"60 [fact-1 fact-2 fact-3 fact-4 fact-5] [log-2 log-3 log-4 log-5]link",
		"60 [fact-1 fact-2 fact-3 fact-4 fact-5] [log-3 log-4 log-5]link",
		"60 [fact-1 fact-2 fact-3 fact-4 … and 1 more lines] [log-3 log-4 log-5]link",
		"60 [fact-1 fact-2 fact-3 … and 2 more lines] [log-3 log-4 log-5]link",
		"60 [fact-1 fact-2 fact-3 … and 2 more lines] [log-4 log-5]link",
		"60 [fact-1 fact-2 fact-3 … and 2 more lines] [log-5]link",
		"60 [fact-1 fact-2 fact-3 … and 2 more lines] []link",
		"60 [fact-1 fact-2 … and 3 more lines] []link",
		"60 [fact-1 … and 4 more lines] []link",
		"60 [… and 5 more lines] []link",
		"45 [… and 5 more lines] []link",
		"33 [… and 5 more lines] []link",
		"33 [… and 5 more lines] []",
	}
	if !slices.Equal(steps, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(steps, "\n"), strings.Join(want, "\n"))
	}
}

func TestFitMeasuresTheTextAsJSON(t *testing.T) {
	quotes := content{title: `""`, link: "link"}
	render := func(c content) string { return c.title + c.link }
	const size = len(`"\"\"link"`)

	if got := fit(quotes, size, render); got != `""link` {
		t.Errorf("at the limit, got %s", got)
	}
	if got := fit(quotes, size-1, render); got != `""` {
		t.Errorf("one byte over the limit, got %s", got)
	}
}

func TestADigestCountsEachAlertOnceByItsLatestEvent(t *testing.T) {
	var digest Digest
	digest.Add(openedMessage().Event)
	resolved := resolvedMessage().Event
	digest.Add(resolved)
	if msg := digest.Message(); digest.Len() != 1 || msg.Event != resolved || msg.ID != resolved.ID {
		t.Fatalf("a digest of one alert gives %+v, want that alert's latest event", msg)
	}

	for i, namespace := range []string{"a", "b", "c", "d", "e", "f", "f", ""} {
		event := openedMessage().Event
		event.Data.Alert.ID = fmt.Sprint("other-", i)
		event.Data.Namespace = namespace
		digest.Add(event)
	}
	got := digest.Message().content().text()
	for _, want := range []string{
		"9 new, 0 updated, 1 resolved.",
		"Severities: warning 8, critical 1\n",
		"Namespaces: f 2, a 1, b 1, c 1, d 1, others 3\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the digest lacks %q:\n%s", want, got)
		}
	}
}

func TestAnOutageNamesItsNodesOrThoseThatAreStillDown(t *testing.T) {
	wantByNodesDown := map[int]string{
		23: "Nodes: a, b, c, d, e, f, g, h, and 15 more",
		2:  "Still down: a, b",
		0:  "Nodes: a, b, c, d, e, f, g, h, and 15 more",
	}
	for nodesDown, want := range wantByNodesDown {
		msg := openedMessage()
		alert := msg.Event.Data.Alert
		alert.Nodes = strings.Split("abcdefghijklmnopqrstuvw", "")
		alert.NodeCount, alert.NodesDown = 23, nodesDown
		alert.Tasks, alert.TaskCount = []events.AlertTask{{Namespace: "ml", UnlistedTasks: 4}}, 5

		facts := msg.content().facts
		if !slices.Contains(facts, want) || facts[len(facts)-1] != "• and 4 more" {
			t.Errorf("with %d nodes down, the facts are %q", nodesDown, facts)
		}
	}
}

func TestAnIDThatTwoOwnersShareIsMentionedOnce(t *testing.T) {
	service := newFakeService(t)
	settings := settingsFor("discord", service)
	settings.Mentions = map[string]string{"ada": "42", "grace": "7", "ml-team": "42"}
	mustSend(t, mustBuild(t, settings), openedMessage())

	if body := service.lastRequest(t).body; !strings.Contains(body, `"users":["42","7"]`) {
		t.Errorf("Discord was sent %s", body)
	}
}
