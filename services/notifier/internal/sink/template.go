package sink

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"github.com/taskwire/taskwire/pkg/events"
)

// templateLimit is under the limits of the chats that templates are for.
const templateLimit = 4000

// bodyTemplate makes a webhook's JSON body.
type bodyTemplate struct {
	template *template.Template
	mentions map[string]string
}

// fields are what a template can use. None of them can mention anyone, but Mentions.
type fields struct{ ID, Status, Title, Text, Markdown, Link, Mentions string }

func newBodyTemplate(source string, mentions map[string]string) (*bodyTemplate, error) {
	parsed, err := template.New("template").Funcs(template.FuncMap{"json": func(v any) string { return string(encode(v)) }}).Parse(source)
	if err != nil {
		return nil, err
	}
	t := &bodyTemplate{parsed, mentions}
	// A template that lets a quote through would let a pod's name change the JSON.
	_, err = t.render(&Message{Event: &events.Event{Data: events.Data{Alert: &events.Alert{Title: `a " quote`}}}})
	return t, err
}

func (t *bodyTemplate) render(m *Message) ([]byte, error) {
	all := m.content()
	f := fields{
		ID: m.ID, Status: "digest", Title: inert(all.title), Link: all.link, Mentions: strings.Join(all.mentions(t.mentions), " "),
		Text:     fit(all, templateLimit, func(c content) string { return strings.TrimSpace(inert(c.text()) + "\n" + c.link) }),
		Markdown: fit(all, templateLimit, content.markdown),
	}
	if m.Event != nil {
		f.Status, _, _ = strings.Cut(status(m.Event.Data.Alert), ",")
	}
	var body bytes.Buffer
	if err := t.template.Execute(&body, f); err != nil {
		return nil, fmt.Errorf("%w: the fields are ID, Status, Title, Text, Markdown, Link and Mentions", err)
	}
	if !json.Valid(body.Bytes()) {
		return nil, errors.New(`its template does not give JSON: write each value like {"text": {{json .Text}}}`)
	}
	return body.Bytes(), nil
}
