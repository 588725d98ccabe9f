package sink

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"github.com/taskwire/taskwire/pkg/events"
)

// templateMaxTextBytes is under the limits of the chats that templates are meant for, such as Mattermost.
const templateMaxTextBytes = 4000

// templateMaxBodyBytes bounds all that a template gives.
const templateMaxBodyBytes = 1 << 20

var errLongBody = errors.New("its template gives more than 1 MiB: shorten it")

// bodyTemplate renders a webhook's JSON body from a user's Go template, like {"text": {{json .Markdown}}}.
type bodyTemplate struct {
	template  *template.Template
	idByOwner map[string]string
}

// fields are the values that a template can use. Only Mentions can mention anyone.
//
// The type's name appears in the error for a template that uses an unknown field.
type fields struct {
	// ID is the same on every try.
	ID string
	// Status is the severity of an open alert, "resolved", "notice" or "digest".
	Status string
	Title  string
	// Text and Markdown are each the whole message, with its title and link.
	Text     string
	Markdown string
	Link     string
	// Mentions are the ids of the owners, separated by spaces.
	Mentions string
}

// newBodyTemplate parses a template, and tries it on a sample alert.
func newBodyTemplate(source string, idByOwner map[string]string) (*bodyTemplate, error) {
	functions := template.FuncMap{
		"json": func(value any) string { return string(encodeJSON(value)) },
	}
	parsed, err := template.New("template").Funcs(functions).Parse(source)
	if err != nil {
		return nil, err
	}
	t := &bodyTemplate{template: parsed, idByOwner: idByOwner}

	// A template that inserts a value without the json function would let a pod's name change the JSON. The quote in
	// the sample makes such a template fail here.
	sample := &events.Event{Data: events.Data{Alert: &events.Alert{Title: `a " quote`}}}
	if _, err := t.render(&Message{Event: sample}); err != nil {
		return nil, err
	}
	return t, nil
}

// render returns the body for a message, or an error if the result is not JSON.
func (t *bodyTemplate) render(msg *Message) ([]byte, error) {
	var body limitedBody
	err := t.template.Execute(&body, t.fieldsOf(msg))
	if errors.Is(err, errLongBody) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the fields are ID, Status, Title, Text, Markdown, Link and Mentions", err)
	}
	if !json.Valid(body) {
		return nil, errors.New(`its template does not give JSON: write each value like {"text": {{json .Text}}}`)
	}
	return body, nil
}

// limitedBody collects a template's output, and stops the template with errLongBody.
type limitedBody []byte

func (b *limitedBody) Write(p []byte) (int, error) {
	if len(*b)+len(p) > templateMaxBodyBytes {
		return 0, errLongBody
	}
	*b = append(*b, p...)
	return len(p), nil
}

func (t *bodyTemplate) fieldsOf(msg *Message) fields {
	statusWord := "digest"
	if msg.Event != nil {
		statusWord, _, _ = strings.Cut(status(msg.Event.Data.Alert), ",")
	}

	c := msg.content()
	trimmedText := func(c content) string { return strings.TrimSpace(c.plainText()) }
	return fields{
		ID:       msg.ID,
		Status:   statusWord,
		Title:    defuseMentions(c.title),
		Text:     fit(c, templateMaxTextBytes, trimmedText),
		Markdown: fit(c, templateMaxTextBytes, content.markdown),
		Link:     c.link,
		Mentions: strings.Join(c.mentions(t.idByOwner), " "),
	}
}
