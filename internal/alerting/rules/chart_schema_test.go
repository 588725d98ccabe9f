package rules

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// The Helm chart takes the rules file among its values, and refuses a key that its schema lacks.
func TestTheChartsSchemaHasTheSameKeys(t *testing.T) {
	content, err := os.ReadFile("../../../deploy/helm/taskwire/values.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	var schema struct {
		Definitions map[string]struct{ Properties map[string]any } `json:"$defs"`
	}
	if err := json.Unmarshal(content, &schema); err != nil {
		t.Fatal(err)
	}
	delete(schema.Definitions["rule"].Properties, "true") // This is how Helm reads the key "on".

	p := newParser("rules.yaml", fromUser, nil)
	for noun, fields := range map[string]yamlfile.Fields{
		"sink":  p.sinkFields(&Sink{}),
		"route": p.routeFields(&Route{}),
		"rule":  p.ruleFields(&Rule{}),
	} {
		got := slices.Sorted(maps.Keys(schema.Definitions[noun].Properties))
		if want := slices.Sorted(maps.Keys(fields)); !slices.Equal(got, want) {
			t.Errorf("deploy/helm/values.schema.yaml gives a %s the keys %v, want %v", noun, got, want)
		}
	}
}
