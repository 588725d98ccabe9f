package sink

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/usage"
)

func TestEverySinkTypeInTheRulesHasADriver(t *testing.T) {
	got := slices.Sorted(maps.Keys(drivers))
	want := slices.Sorted(slices.Values(rules.SinkTypes()))
	if !slices.Equal(got, want) {
		t.Errorf("there are drivers for %q, but the rules allow %q", got, want)
	}
}

func TestNewNamesTheSettingThatIsWrong(t *testing.T) {
	tests := []struct {
		name     string
		sinkType string
		change   func(*rules.Sink)
		want     string
	}{
		{
			name:     "URL without a scheme",
			sinkType: "slack",
			change:   func(s *rules.Sink) { s.URL.Plain = "example.com/s3cret" },
			want:     "its url is not an HTTP address",
		},
		{
			name:     "unset variable",
			sinkType: "slack-bot",
			change:   func(s *rules.Sink) { s.Token = rules.Secret{Env: "NO_SUCH_VARIABLE"} },
			want:     "NO_SUCH_VARIABLE is empty",
		},
		{
			name:     "short signing key",
			sinkType: "webhook",
			change:   func(s *rules.Sink) { s.Secret.Plain = webhookSecret("s3cret") },
			want:     "24 to 64 bytes",
		},
		{
			name:     "template that does not quote",
			sinkType: templated,
			change:   func(s *rules.Sink) { s.Template = `{"text": "{{.Title}}"}` },
			want:     "does not give JSON",
		},
		{
			name:     "template with an unknown field",
			sinkType: templated,
			change:   func(s *rules.Sink) { s.Template = `{{json .Body}}` },
			want:     "the fields are ID,",
		},
		{
			name:     "mail server without a port",
			sinkType: "email",
			change:   func(s *rules.Sink) { *s = *emailSettings("smtp.example.com") },
			want:     "needs a host and a port",
		},
		{
			name:     "mention that is not a mail address",
			sinkType: "email",
			change: func(s *rules.Sink) {
				*s = *emailSettings("smtp.example.com:587")
				s.Mentions["ada"] = "U42"
			},
			want: "write addresses like",
		},
	}
	for _, tc := range tests {
		t.Run(tc.name, func(t *testing.T) {
			settings := settingsFor(tc.sinkType, newFakeService(t))
			tc.change(settings)

			_, err := New(settings)
			if !usage.Is(err) {
				t.Fatalf("got %v, want a usage error", err)
			}
			message := err.Error()
			if !strings.HasPrefix(message, "rules.yaml:3: sink team: ") || !strings.Contains(message, tc.want) {
				t.Errorf("got %q, want the sink's place and %q", message, tc.want)
			}
			if strings.Contains(message, "s3cret") {
				t.Errorf("a secret is in the error: %s", message)
			}
		})
	}
}

func TestTheFingerprintFollowsSettingsAndSecretsButNotTheLineNumber(t *testing.T) {
	settings := settingsFor("slack-bot", newFakeService(t))
	settings.Token = rules.Secret{Env: "TEST_BOT_TOKEN"}
	t.Setenv("TEST_BOT_TOKEN", "first")
	original := mustBuild(t, settings).Fingerprint

	settings.Place = "rules.yaml:30"
	if mustBuild(t, settings).Fingerprint != original {
		t.Error("moving the sink in its file changed the fingerprint")
	}

	t.Setenv("TEST_BOT_TOKEN", "second")
	rotated := mustBuild(t, settings).Fingerprint
	if rotated == original {
		t.Error("a new token did not change the fingerprint")
	}

	settings.Channel = "another"
	if mustBuild(t, settings).Fingerprint == rotated {
		t.Error("a new channel did not change the fingerprint")
	}
}
