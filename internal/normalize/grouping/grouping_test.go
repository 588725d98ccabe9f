package grouping

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

func TestFind(t *testing.T) {
	const byName = `[{name: '^(?P<user>[a-z]+)-(?P<id>\d+)-(?P<rank>\d+)$'}]`

	tests := []struct {
		name  string
		rules string
		pod   metav1.ObjectMeta
		want  Member
	}{
		{
			name: "no rules",
			pod:  metav1.ObjectMeta{Name: "ada-42-3"},
		},
		{
			name:  "details from the name",
			rules: byName,
			pod:   metav1.ObjectMeta{Name: "ada-42-3"},
			want:  Member{ID: "42", Rank: "3", User: "ada"},
		},
		{
			name:  "a name that does not match",
			rules: byName,
			pod:   metav1.ObjectMeta{Name: "coredns"},
		},
		{
			name: "details from labels and annotations",
			rules: `[{id: {label: job}, rank: {label: index}, user: {annotation: by}, type: {annotation: app},
				quiet: 2m}]`,
			pod: metav1.ObjectMeta{
				Labels:      map[string]string{"job": "42", "index": "3"},
				Annotations: map[string]string{"by": "ada", "app": "training"},
			},
			want: Member{ID: "42", Rank: "3", User: "ada", Type: "training", Quiet: 2 * time.Minute},
		},
		{
			name:  "a label wins over an annotation and the name",
			rules: `[{name: '(?P<id>.+)', id: {label: job, annotation: job}}]`,
			pod: metav1.ObjectMeta{
				Name:        "from-name",
				Labels:      map[string]string{"job": "from-label"},
				Annotations: map[string]string{"job": "from-annotation"},
			},
			want: Member{ID: "from-label"},
		},
		{
			name:  "an annotation wins over the name",
			rules: `[{name: '(?P<id>.+)', id: {label: job, annotation: job}}]`,
			pod:   metav1.ObjectMeta{Name: "from-name", Annotations: map[string]string{"job": "from-annotation"}},
			want:  Member{ID: "from-annotation"},
		},
		{
			name:  "the name stands in for an empty label",
			rules: `[{name: '(?P<id>.+)', id: {label: job}}]`,
			pod:   metav1.ObjectMeta{Name: "from-name", Labels: map[string]string{"job": ""}},
			want:  Member{ID: "from-name"},
		},
		{
			name:  "the name must match even if a label gives the id",
			rules: `[{name: '^train-', id: {label: job}}]`,
			pod:   metav1.ObjectMeta{Name: "serve-0", Labels: map[string]string{"job": "42"}},
		},
		{
			name:  "a selector that matches",
			rules: `[{selector: 'compute=true,tier!=test', id: {label: job}}]`,
			pod:   metav1.ObjectMeta{Labels: map[string]string{"job": "42", "compute": "true"}},
			want:  Member{ID: "42"},
		},
		{
			name:  "a selector that does not match",
			rules: `[{selector: 'compute=true,tier!=test', id: {label: job}}]`,
			pod:   metav1.ObjectMeta{Labels: map[string]string{"job": "42", "compute": "true", "tier": "test"}},
		},
		{
			name:  "the first rule that gives an id wins",
			rules: `[{id: {label: job}}, {id: {label: run}}]`,
			pod:   metav1.ObjectMeta{Labels: map[string]string{"job": "42", "run": "7"}},
			want:  Member{ID: "42"},
		},
		{
			name:  "a rule that gives no id gives nothing else either",
			rules: `[{id: {label: job}, user: {label: by}, quiet: 2m}, {id: {label: run}}]`,
			pod:   metav1.ObjectMeta{Labels: map[string]string{"run": "7", "by": "ada"}},
			want:  Member{ID: "7"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			table := Table(yamlfile.Must[Rule](test.rules))
			if got := table.Find(&test.pod); got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	tests := []struct {
		rules     string
		wantError string
	}{
		{rules: `[{selector: 'a b', id: {label: job}}]`, wantError: "is not a label selector"},
		{rules: `[{selector: {a: b}, id: {label: job}}]`, wantError: "is not a label selector"},
		{rules: `[{name: '(?P<job>.+)'}]`, wantError: `name has a group "job"`},
		{rules: `[{name: '(?P<rank>\d+)'}]`, wantError: "nothing gives the task's id"},
		{rules: `[{id: {label: job}, quiet: -1s}]`, wantError: "quiet cannot be negative"},
	}
	for _, test := range tests {
		_, err := yamlfile.Parse[Rule](test.rules)
		if err == nil || !strings.Contains(err.Error(), test.wantError) {
			t.Errorf("%s: got error %v, want %q", test.rules, err, test.wantError)
		}
	}
}
