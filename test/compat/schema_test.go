package compat

import (
	"bytes"
	"encoding/json"
	"go/types"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
)

const schemaPath = root + "/pkg/events/schema.json"

// generateSchema is open wherever the contract may grow: it allows more fields,
// and gives the known values of a word as examples.
func generateSchema(t *testing.T, pkg *types.Package) []byte {
	t.Helper()
	r := jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, AllowAdditionalProperties: true}
	// It joins the two paths, and so comes to the package's own.
	must(0, r.AddGoComments(eventsPackage, root+"/pkg/events", jsonschema.WithFullComment()))(t)
	for name, comment := range r.CommentMap {
		r.CommentMap[name] = strings.Join(strings.Fields(comment), " ")
	}
	r.Mapper = func(typ reflect.Type) *jsonschema.Schema {
		if typ.Kind() != reflect.String || typ.PkgPath() != eventsPackage {
			return nil
		}
		word := &jsonschema.Schema{Type: "string"}
		for _, value := range valuesOf(pkg, typ.Name()) {
			word.Examples = append(word.Examples, value)
		}
		return word
	}
	schema := r.Reflect(events.Event{})
	schema.Title = "Taskwire event"
	schema.Comments = "Generated from pkg/events: go test ./test/compat -update"
	schema.Properties.Value("specversion").Const = "1.0"
	schema.Properties.Value("id").MinLength = new(uint64(1))
	schema.Properties.Value("type").Pattern = `^taskwire\.[^.]+\..+$`
	for _, kind := range valuesOf(pkg, "Kind") {
		schema.AllOf = append(schema.AllOf, &jsonschema.Schema{
			If:   whose("type", &jsonschema.Schema{Pattern: `^taskwire\.` + kind + `\.`}),
			Then: whose("data", &jsonschema.Schema{Required: []string{kind}}),
		})
	}
	return append(must(json.MarshalIndent(schema, "", "  "))(t), '\n')
}

func whose(property string, is *jsonschema.Schema) *jsonschema.Schema {
	s := &jsonschema.Schema{Properties: jsonschema.NewProperties()}
	s.Properties.Set(property, is)
	return s
}

// schemaCheck validates with the stored schema, and not with the library that wrote it.
func schemaCheck(t *testing.T) func(body []byte) error {
	t.Helper()
	compiler := validator.NewCompiler()
	compiler.AssertFormat()
	schema := must(compiler.Compile(schemaPath))(t)
	return func(body []byte) error {
		return schema.Validate(must(validator.UnmarshalJSON(bytes.NewReader(body)))(t))
	}
}

func TestTheSchemaIsThatOfTheTypes(t *testing.T) {
	want := generateSchema(t, load(t, eventsPackage))
	if *update {
		must(0, os.WriteFile(schemaPath, want, 0o644))(t)
	}
	if !bytes.Equal(must(os.ReadFile(schemaPath))(t), want) {
		t.Error("pkg/events/schema.json is out of date: run go test ./test/compat -update")
	}
}

func TestTheSchemaAcceptsTheFutureAndRefusesNonsense(t *testing.T) {
	check, good := schemaCheck(t), string(must(json.Marshal(eventstest.Sample(events.PodFailed)))(t))
	for _, tc := range []struct {
		old, new string
		valid    bool
	}{
		{`"revision":1`, `"revision":1,"aFieldFromTheFuture":[1]`, true},
		{"oom_killed", "cosmic_ray", true},
		{"pod.failed", "volume.resized", true},
		{"pod.failed", "node.ready", false},
		{"taskwire.pod", "other.pod", false},
		{`"revision":1`, `"revision":"one"`, false},
		{`"uid":`, `"UID":`, false},
		{`"scheduledAt":"`, `"scheduledAt":"about `, false},
		{`"1.0"`, `"0.3"`, false},
	} {
		if err := check([]byte(strings.Replace(good, tc.old, tc.new, 1))); (err == nil) != tc.valid {
			t.Errorf("%s: valid should be %t, got: %v", tc.new, tc.valid, err)
		}
	}
}
