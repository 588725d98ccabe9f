package sink

import (
	"context"
	"maps"
	"strings"
)

// teamsMaxPayloadBytes keeps a payload under Teams' limit of 28 KB. Teams counts in UTF-16, which doubles the size of
// ASCII text.
const teamsMaxPayloadBytes = 13_000

// teams posts an Adaptive Card to a Microsoft Teams Workflows webhook.
type teams struct {
	endpoint  endpoint
	idByOwner map[string]string
}

func newTeams(cfg config) (Sink, error) {
	return &teams{endpoint: cfg.endpoint, idByOwner: cfg.settings.Mentions}, nil
}

// Send implements [Sink].
func (t *teams) Send(ctx context.Context, msg *Message) error {
	_, err := t.endpoint.postJSON(ctx, fit(msg.content(), teamsMaxPayloadBytes, t.payload))
	return err
}

func (t *teams) payload(c content) object {
	attachment := object{"contentType": "application/vnd.microsoft.card.adaptive", "content": t.card(c)}
	return object{"type": "message", "attachments": []object{attachment}}
}

func (t *teams) card(c content) object {
	body := []object{teamsLine(c.title, object{"weight": "Bolder"})}
	for _, fact := range c.facts {
		body = append(body, teamsLine(fact, nil))
	}
	for _, line := range c.log {
		body = append(body, teamsLine(logLinePrefix+line, object{"fontType": "Monospace"}))
	}

	// A mention takes a tag in the text, and an entity that says whom the tag stands for.
	var tags []string
	entities := []object{}
	for _, id := range c.mentions(t.idByOwner) {
		tag := "<at>" + id + "</at>"
		tags = append(tags, tag)
		entities = append(entities, object{"type": "mention", "text": tag, "mentioned": object{"id": id, "name": id}})
	}
	if len(tags) > 0 {
		body = append(body, object{"type": "TextBlock", "text": strings.Join(tags, " ")})
	}

	card := object{
		"type":    "AdaptiveCard",
		"version": "1.4",
		"body":    body,
		"msteams": object{"width": "Full", "entities": entities},
	}
	if c.link != "" {
		card["actions"] = []object{{"type": "Action.OpenUrl", "title": linkText, "url": c.link}}
	}
	return card
}

// teamsLine returns a block with one line of outside text. It uses a TextRun because, unlike a TextBlock, that reads
// no Markdown.
func teamsLine(line string, style object) object {
	run := object{"type": "TextRun", "text": defuseMentions(line)}
	maps.Copy(run, style)
	return object{"type": "RichTextBlock", "spacing": "None", "inlines": []object{run}}
}
