// Package grouping finds the task of a pod that has no owner. Some platforms create
// bare pods, and mark those that belong together only by a label, an annotation or
// their names.
//
// There are no built-in rules: users give them under the setting "groups". For
// example, this rule puts the pods ada-42-0 and ada-42-1 into the task "42":
//
//	groups:
//	  - name: '^(?P<user>[a-z]+)-(?P<id>\d+)-(?P<rank>\d+)$'
//
// Start at [Table.Find].
package grouping

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// The capture groups that Rule.Name may have.
const (
	captureID   = "id"
	captureRank = "rank"
	captureUser = "user"
	captureType = "type"
)

// Table is a list of rules. The first rule that gives a pod an id applies to it.
type Table []Rule

// Rule says which pods it applies to, and where to read the details of their task.
type Rule struct {
	Selector Selector `yaml:"selector"`
	// Name, if given, must match the pod's name. Its capture groups id, rank, user
	// and type supply the details that no label or annotation does.
	Name yamlfile.Pattern `yaml:"name"`
	ID   Source           `yaml:"id"`
	Rank Source           `yaml:"rank"`
	User Source           `yaml:"user"`
	Type Source           `yaml:"type"`
	// Quiet is how long after its last pod has ended the task ends. Zero means 30 s.
	Quiet time.Duration `yaml:"quiet"`
}

// Source names the label or the annotation that holds a detail. The label wins.
type Source struct {
	Label      string `yaml:"label"`
	Annotation string `yaml:"annotation"`
}

// Selector is a label selector. An empty one matches every pod.
type Selector labels.Requirements

// UnmarshalYAML parses a selector in kubectl's syntax.
func (s *Selector) UnmarshalYAML(node *yaml.Node) error {
	parsed, err := labels.ParseToRequirements(node.Value)
	if err != nil || node.Kind != yaml.ScalarNode {
		return yamlfile.At(node.Line,
			"%.80q is not a label selector: write it like compute_node=true,tier!=test", node.Value)
	}
	*s = parsed
	return nil
}

func (s Selector) matches(pod metav1.Object) bool {
	return labels.NewSelector().Add(s...).Matches(labels.Set(pod.GetLabels()))
}

// Check implements yamlfile.Row.
func (r Rule) Check() error {
	var captures []string
	if r.Name.Regexp != nil {
		captures = r.Name.SubexpNames()
	}
	for _, capture := range captures {
		switch capture {
		case "", captureID, captureRank, captureUser, captureType: // An unnamed group is harmless.
		default:
			return fmt.Errorf("name has a group %q: the groups are id, rank, user and type", capture)
		}
	}

	if r.ID == (Source{}) && !slices.Contains(captures, captureID) {
		return errors.New("nothing gives the task's id: add id: {label: KEY}, or a group (?P<id>...) to name")
	}
	if r.Quiet < 0 {
		return errors.New("quiet cannot be negative: write it like 30s")
	}
	return nil
}

// Member says which task a pod belongs to, and what else its rule found out. The
// strings come straight from the pod, and have not been cleaned.
type Member struct {
	// ID is shared by the pods of one task, within a namespace.
	ID   string
	Rank string
	User string
	Type string
	// Quiet is copied from Rule.Quiet.
	Quiet time.Duration
}

// Find applies the first rule that gives the pod an id. If none does, it returns
// the zero Member.
func (t Table) Find(pod metav1.Object) Member {
	for _, rule := range t {
		if member, ok := rule.apply(pod); ok {
			return member
		}
	}
	return Member{}
}

func (r Rule) apply(pod metav1.Object) (member Member, ok bool) {
	if !r.Selector.matches(pod) {
		return Member{}, false
	}

	var nameMatch []string
	if r.Name.Regexp != nil {
		nameMatch = r.Name.FindStringSubmatch(pod.GetName())
		if nameMatch == nil {
			return Member{}, false
		}
	}

	id := r.detail(pod, r.ID, nameMatch, captureID)
	if id == "" {
		return Member{}, false
	}
	return Member{
		ID:    id,
		Rank:  r.detail(pod, r.Rank, nameMatch, captureRank),
		User:  r.detail(pod, r.User, nameMatch, captureUser),
		Type:  r.detail(pod, r.Type, nameMatch, captureType),
		Quiet: r.Quiet,
	}, true
}

// detail reads one value from the pod's label, or else its annotation, or else a
// capture group of its name. nameMatch is nil if the rule has no Name.
func (r Rule) detail(pod metav1.Object, source Source, nameMatch []string, capture string) string {
	if value := pod.GetLabels()[source.Label]; value != "" {
		return value
	}
	if value := pod.GetAnnotations()[source.Annotation]; value != "" {
		return value
	}
	if nameMatch == nil {
		return ""
	}
	if i := r.Name.SubexpIndex(capture); i >= 0 {
		return nameMatch[i]
	}
	return ""
}
