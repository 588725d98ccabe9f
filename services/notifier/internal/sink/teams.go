package sink

import (
	"context"
	"fmt"
	"strings"
)

// teamsLimit leaves room under 28 KB, which Teams counts in UTF-16.
const teamsLimit = 13_000

// teams posts an Adaptive Card to a Workflows webhook.
type teams struct {
	config
	to endpoint
}

func newTeams(cfg config, to endpoint) (Sink, error) { return teams{cfg, to}, nil }

func (t teams) Send(ctx context.Context, m *Message) error {
	_, err := t.to.postJSON(ctx, fit(m.content(), teamsLimit, t.payload))
	return err
}

// payload puts all outside text in TextRuns, which unlike TextBlocks read no Markdown.
func (t teams) payload(c content) object {
	var body []object
	run := func(words string, style object) {
		style["type"], style["text"] = "TextRun", inert(words)
		body = append(body, object{"type": "RichTextBlock", "spacing": "None", "inlines": []object{style}})
	}
	run(c.title, object{"weight": "Bolder"})
	for _, fact := range c.facts {
		run(fact, object{})
	}
	for _, line := range c.log {
		run("| "+line, object{"fontType": "Monospace"})
	}
	entities, tags := []object{}, []string{}
	for _, id := range c.mentions(t.Mentions) {
		tags = append(tags, fmt.Sprintf("<at>%s</at>", id))
		entities = append(entities, object{"type": "mention", "text": tags[len(tags)-1], "mentioned": object{"id": id, "name": id}})
	}
	if len(tags) > 0 {
		body = append(body, object{"type": "TextBlock", "text": strings.Join(tags, " ")})
	}
	card := object{"type": "AdaptiveCard", "version": "1.4", "body": body, "msteams": object{"width": "Full", "entities": entities}}
	if c.link != "" {
		card["actions"] = []object{{"type": "Action.OpenUrl", "title": "Open the task", "url": c.link}}
	}
	return object{"type": "message", "attachments": []object{{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}}}
}
