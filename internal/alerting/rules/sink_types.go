package rules

import (
	"maps"
	"slices"
)

// sinkType describes one value of a sink's "type" key: the other keys that such a
// sink takes, and how the notifier treats it.
type sinkType struct {
	// required and optional are the type's keys, besides commonSinkKeys.
	required []string
	optional []string
	// urlIsSecret is set where the URL alone lets anyone post, as a Slack
	// webhook's does. Such a URL may not be written in the rules file.
	urlIsSecret bool

	// The methods of [Sink] with the same names explain these.
	humanReadable     bool
	showsLogs         bool
	skipsMinorUpdates bool
	pages             bool
}

// commonSinkKeys are the keys that a sink of any type may have.
var commonSinkKeys = []string{"name", "type", "digestAfter", "digestEvery"}

// sinkTypes holds every type of sink. The code that sends to each is in
// services/notifier/internal/sink.
var sinkTypes = map[string]sinkType{
	"slack": {
		required:      []string{"url"},
		optional:      []string{"mentions"},
		urlIsSecret:   true,
		humanReadable: true,
		showsLogs:     true,
	},
	"slack-bot": {
		required:      []string{"token", "channel"},
		optional:      []string{"url", "mentions"},
		humanReadable: true,
		showsLogs:     true,
	},
	"teams": {
		required:      []string{"url"},
		optional:      []string{"mentions"},
		urlIsSecret:   true,
		humanReadable: true,
		showsLogs:     true,
	},
	"discord": {
		required:      []string{"url"},
		optional:      []string{"mentions"},
		urlIsSecret:   true,
		humanReadable: true,
		showsLogs:     true,
	},
	"telegram": {
		required:      []string{"token", "channel"},
		optional:      []string{"url", "mentions"},
		humanReadable: true,
		showsLogs:     true,
	},
	"feishu": {
		required:      []string{"url"},
		optional:      []string{"secret", "mentions"},
		urlIsSecret:   true,
		humanReadable: true,
		showsLogs:     true,
	},
	"dingtalk": {
		required:      []string{"url"},
		optional:      []string{"secret", "mentions"},
		urlIsSecret:   true,
		humanReadable: true,
		showsLogs:     true,
	},
	"email": {
		required:      []string{"server", "from", "to"},
		optional:      []string{"tls", "auth", "username", "password", "mentions"},
		humanReadable: true,
		showsLogs:     true,
	},
	"pagerduty": {
		required:          []string{"token"},
		optional:          []string{"url"},
		showsLogs:         true,
		skipsMinorUpdates: true,
		pages:             true,
	},
	"alertmanager": {
		required: []string{"url"},
		optional: []string{"token", "resend"},
		pages:    true,
	},
	"webhook": {
		required: []string{"url"},
		optional: []string{"secret", "token", "template", "mentions"},
	},
}

// SinkTypes returns the values that a sink's "type" key can have, sorted.
func SinkTypes() []string {
	return slices.Sorted(maps.Keys(sinkTypes))
}

// HumanReadable reports whether people read the sink's messages, as in a chat.
// The other sinks are programs that keep each alert's state, such as PagerDuty.
func (s *Sink) HumanReadable() bool {
	return s.traits().humanReadable
}

// ShowsLogs reports whether the sink's messages have a place for a failed
// container's last log lines.
func (s *Sink) ShowsLogs() bool {
	return s.traits().showsLogs
}

// SkipsMinorUpdates reports whether the sink is spared an alert's minor updates,
// including the news that it has spread to more tasks. PagerDuty allows few calls
// a minute, and when much fails at once they are better spent on new alerts.
func (s *Sink) SkipsMinorUpdates() bool {
	return s.traits().skipsMinorUpdates
}

// Pages reports whether the sink exists to call someone, and so must hear only of trouble.
func (s *Sink) Pages() bool {
	return s.traits().pages
}

// traits returns the sink's row of sinkTypes, adjusted for its own settings.
func (s *Sink) traits() sinkType {
	traits := sinkTypes[s.Type]
	// A webhook with a template posts to some chat that has no type of its own.
	if s.Template != "" {
		traits.humanReadable = true
		traits.showsLogs = true
	}
	return traits
}
