// Package grouping finds the task of a pod that has no owner, on platforms that
// create bare pods and mark them by label, annotation or name.
package grouping

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taskwire/taskwire/internal/config/settings"
	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// Table is tried in order. The first rule that gives an id holds.
type Table []Rule

// Rule says which pods it is about, and where their task's details are.
type Rule struct {
	Selector Selector `yaml:"selector"`
	// Name must match the pod's name. Its groups id, rank, user and type give
	// what no label or annotation does.
	Name yamlfile.Pattern `yaml:"name"`
	ID   Source           `yaml:"id"`
	Rank Source           `yaml:"rank"`
	User Source           `yaml:"user"`
	Type Source           `yaml:"type"`
	// Quiet is how long after its last pod has ended the task ends. Zero means 30 s.
	Quiet time.Duration `yaml:"quiet"`
}

// Source is a label's or an annotation's key.
type Source struct {
	Label      string `yaml:"label"`
	Annotation string `yaml:"annotation"`
}

// Selector is a label selector. Left out, it matches every pod.
type Selector labels.Requirements

// UnmarshalYAML parses the selector.
func (s *Selector) UnmarshalYAML(node *yaml.Node) error {
	parsed, err := labels.ParseToRequirements(node.Value)
	if err != nil || node.Kind != yaml.ScalarNode {
		return settings.At(node.Line, "%.80q is not a label selector: write it like compute_node=true,tier!=test", node.Value)
	}
	*s = parsed
	return nil
}

// Check implements yamlfile.Row.
func (r Rule) Check() error {
	var groups []string
	if r.Name.Regexp != nil {
		groups = r.Name.SubexpNames()
	}
	for _, group := range groups {
		if !slices.Contains([]string{"", "id", "rank", "user", "type"}, group) {
			return fmt.Errorf("name has a group %q: the groups are id, rank, user and type", group)
		}
	}
	if r.ID == (Source{}) && !slices.Contains(groups, "id") {
		return errors.New("nothing gives the task's id: add id: {label: KEY}, or a group (?P<id>...) to name")
	}
	if r.Quiet < 0 {
		return errors.New("quiet cannot be negative: write it like 30s")
	}
	return nil
}

// Member is a pod's place in a group.
type Member struct {
	ID, Rank, User, Type string
	Quiet                time.Duration
}

// Find returns the zero Member for a pod that no rule groups.
func (t Table) Find(pod metav1.Object) Member {
	for _, r := range t {
		if !labels.NewSelector().Add(r.Selector...).Matches(labels.Set(pod.GetLabels())) {
			continue
		}
		var inName []string
		if r.Name.Regexp != nil {
			if inName = r.Name.FindStringSubmatch(pod.GetName()); inName == nil {
				continue
			}
		}
		value := func(from Source, group string) string {
			found := cmp.Or(pod.GetLabels()[from.Label], pod.GetAnnotations()[from.Annotation])
			if found == "" && inName != nil && r.Name.SubexpIndex(group) >= 0 {
				return inName[r.Name.SubexpIndex(group)]
			}
			return found
		}
		if id := value(r.ID, "id"); id != "" {
			return Member{id, value(r.Rank, "rank"), value(r.User, "user"), value(r.Type, "type"), r.Quiet}
		}
	}
	return Member{}
}
