package rules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// The sinks that need no file. Both get every alert event.
const (
	LogSink     = "log"
	WebhookSink = "webhook"
)

// Sink is the settings of one destination. docs/sinks.md describes the fields.
type Sink struct {
	Name, Type string
	// Place is the file and line, for errors.
	Place string

	URL, Token, Secret, Password Secret

	Channel, Template           string
	Server, TLS, Username, From string
	To                          []string
	// Mentions maps an owner to the service's id for them. An annotation cannot
	// mention anyone else.
	Mentions map[string]string
	Resend   time.Duration

	DigestAfter int
	DigestEvery time.Duration
}

func (p *parser) sink(n *yaml.Node) error {
	s := &Sink{
		Type: peek(n, "type"), Place: fmt.Sprintf("%s:%d", p.path, n.Line),
		TLS: "starttls", Resend: time.Minute, DigestAfter: 10, DigestEvery: time.Minute,
	}
	types := SinkTypes()
	spec, known := sinkTypes[s.Type]
	all := keys{
		"name": word(&s.Name, ""), "type": word(&s.Type, "sink type", types...),
		"url": p.secret(&s.URL, spec.urlIsSecret), "token": p.secret(&s.Token, true), "secret": p.secret(&s.Secret, true), "password": p.secret(&s.Password, true),
		"channel": word(&s.Channel, ""), "template": word(&s.Template, ""), "resend": duration(&s.Resend),
		"server": word(&s.Server, ""), "tls": word(&s.TLS, "TLS mode", "starttls", "implicit", "none"), "username": word(&s.Username, ""),
		"from": word(&s.From, ""), "to": list(&s.To, func(string) error { return nil }),
		"digestAfter": number(&s.DigestAfter), "digestEvery": duration(&s.DigestEvery),
		"mentions": func(n *yaml.Node) error {
			s.Mentions = map[string]string{}
			return pairs(n, func(owner, id *yaml.Node) error {
				return scalar(func(id string) error { s.Mentions[owner.Value] = id; return nil })(id)
			})
		},
	}
	if known {
		allowed := slices.Concat(commonSinkKeys, spec.required, spec.optional)
		maps.DeleteFunc(all, func(key string, _ reader) bool { return !slices.Contains(allowed, key) })
	}
	if err := cmp.Or(all.read(n), p.define("sink", s.Name, n)); err != nil {
		return err
	}
	missing := slices.Clone(spec.required)
	_ = pairs(n, func(key, _ *yaml.Node) error { // They have just been read.
		missing = slices.DeleteFunc(missing, func(need string) bool { return need == key.Value })
		return nil
	})
	switch {
	case !known:
		return fmt.Errorf("sink %s needs a type: one of %s", s.Name, strings.Join(types, ", "))
	case s.Name == LogSink || s.Name == WebhookSink:
		return fmt.Errorf("the name %s belongs to a built-in sink: choose another", s.Name)
	case len(missing) > 0:
		return fmt.Errorf("sink %s, of type %s, needs %s", s.Name, s.Type, strings.Join(missing, " and "))
	case s.Resend == 0 || s.DigestEvery == 0 || s.DigestAfter == 0:
		return errors.New("resend, digestAfter and digestEvery must be more than 0")
	}
	p.set.Sinks = append(p.set.Sinks, s)
	return nil
}

// Secret says where a value is kept. It is read only when a sink is built, so
// that rules can be tried by someone who has no credentials.
type Secret struct{ Plain, Env, File string }

func (p *parser) secret(to *Secret, hidden bool) reader {
	return func(n *yaml.Node) error {
		if n.Kind != yaml.MappingNode && hidden {
			return errors.New("this value is a secret, and does not belong in the file: write {env: NAME} or {file: PATH}")
		}
		if n.Kind != yaml.MappingNode {
			return word(&to.Plain, "")(n)
		}
		if err := (keys{"env": word(&to.Env, ""), "file": word(&to.File, "")}).read(n); err != nil {
			return err
		}
		if (to.Env == "") == (to.File == "") {
			return errors.New("write either {env: NAME} or {file: PATH}")
		}
		if to.File != "" && !filepath.IsAbs(to.File) {
			to.File = filepath.Join(filepath.Dir(p.path), to.File)
		}
		return nil
	}
}

// Read returns the value, which is empty only if the key was left out.
func (s Secret) Read() (string, error) {
	value, where := s.Plain, ""
	if s.Env != "" {
		value, where = os.Getenv(s.Env), "the environment variable "+s.Env
	}
	if s.File != "" {
		content, err := os.ReadFile(s.File)
		if err != nil {
			return "", fmt.Errorf("%w: put the secret there", err)
		}
		value, where = string(content), "the file "+s.File
	}
	if value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")); value == "" && where != "" {
		return "", fmt.Errorf("%s is empty: put the secret there", where)
	}
	return value, nil
}
