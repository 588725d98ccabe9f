package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// The values of the keys that a sink leaves out.
const (
	defaultTLS         = "starttls"
	defaultResend      = time.Minute
	defaultDigestAfter = 10
	defaultDigestEvery = time.Minute
)

// smtpMechanisms are the ways of logging in that an email sink can choose.
var smtpMechanisms = []string{"plain", "login", "cram-md5", "ntlm", "scram-sha-1", "scram-sha-256"}

// readSink reads one entry of the file's "sinks".
func (p *parser) readSink(node *yaml.Node) error {
	// The type decides which other keys there are, so it is looked up first.
	typeName, _ := yamlfile.Lookup(node, "type")
	sink := &Sink{
		Type:        typeName,
		Place:       fmt.Sprintf("%s:%d", p.path, node.Line),
		TLS:         defaultTLS,
		Resend:      defaultResend,
		DigestAfter: defaultDigestAfter,
		DigestEvery: defaultDigestEvery,
	}
	if err := p.sinkFields(sink).Read(node); err != nil {
		return err
	}
	if err := p.define("sink", sink.Name, node.Line); err != nil {
		return err
	}
	if err := checkSink(sink, node); err != nil {
		return err
	}

	p.set.Sinks = append(p.set.Sinks, sink)
	return nil
}

// sinkFields returns the keys that a sink of this type may have. If the type is missing
// or unknown it returns them all, so that the error is about the type.
func (p *parser) sinkFields(sink *Sink) yamlfile.Fields {
	fields := yamlfile.Fields{
		"name":        yamlfile.String(&sink.Name),
		"type":        yamlfile.Enum(&sink.Type, "sink type", SinkTypes()...),
		"url":         p.readSecretOrPlain(&sink.URL),
		"token":       p.readSecret(&sink.Token),
		"secret":      p.readSecret(&sink.Secret),
		"password":    p.readSecret(&sink.Password),
		"channel":     yamlfile.String(&sink.Channel),
		"template":    yamlfile.String(&sink.Template),
		"server":      yamlfile.String(&sink.Server),
		"tls":         yamlfile.Enum(&sink.TLS, "TLS mode", "starttls", "implicit", "none"),
		"auth":        readMechanism(&sink.Auth),
		"username":    yamlfile.String(&sink.Username),
		"from":        yamlfile.String(&sink.From),
		"to":          yamlfile.Strings(&sink.To, nil),
		"mentions":    readMentions(sink),
		"resend":      readDuration(&sink.Resend),
		"digestAfter": yamlfile.Count(&sink.DigestAfter),
		"digestEvery": readDuration(&sink.DigestEvery),
	}
	spec, known := sinkTypes[sink.Type]
	if !known {
		return fields
	}

	if spec.urlIsSecret {
		fields["url"] = p.readSecret(&sink.URL)
	}
	allowed := slices.Concat(commonSinkKeys, spec.required, spec.optional)
	maps.DeleteFunc(fields, func(key string, _ yamlfile.Reader) bool { return !slices.Contains(allowed, key) })
	return fields
}

// readMechanism takes any letter case, since mail servers and their manuals write these names in capitals.
func readMechanism(target *string) yamlfile.Reader {
	return yamlfile.Scalar(func(name string) error {
		*target = strings.ToLower(name)
		return yamlfile.OneOf("mechanism", *target, smtpMechanisms)
	})
}

// readMentions reads a mapping from owners to their IDs in the sink's service.
func readMentions(sink *Sink) yamlfile.Reader {
	return func(node *yaml.Node) error {
		sink.Mentions = map[string]string{}
		return yamlfile.EachMergedPair(node, func(owner, value *yaml.Node) error {
			var id string
			if err := yamlfile.String(&id)(value); err != nil {
				return err
			}
			sink.Mentions[owner.Value] = id
			return nil
		})
	}
}

// checkSink checks a sink as a whole, after its keys have been read from node.
func checkSink(sink *Sink, node *yaml.Node) error {
	spec, known := sinkTypes[sink.Type]
	if !known {
		return fmt.Errorf("sink %s needs a type: one of %s", sink.Name, strings.Join(SinkTypes(), ", "))
	}
	if sink.Name == LogSink || sink.Name == WebhookSink {
		return fmt.Errorf("the name %s belongs to a built-in sink: choose another", sink.Name)
	}

	var missing []string
	for _, key := range spec.required {
		if _, found := yamlfile.Lookup(node, key); !found {
			missing = append(missing, key)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("sink %s, of type %s, needs %s", sink.Name, sink.Type, strings.Join(missing, " and "))
	}

	if sink.Auth != "" && sink.Username == "" {
		return fmt.Errorf("sink %s has auth, and so needs a username", sink.Name)
	}
	if sink.Resend == 0 || sink.DigestEvery == 0 || sink.DigestAfter == 0 {
		return errors.New("resend, digestAfter and digestEvery must be more than 0")
	}
	return nil
}
