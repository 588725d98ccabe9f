package cli

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/invopop/jsonschema"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/config/settings"
	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/internal/normalize/grouping"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
)

// The schema of the Helm chart's values is generated here, because its settings are the services' flags.
const (
	chartSchemaSourcePath = "../../deploy/helm/values.schema.yaml"
	chartSchemaPath       = "../../deploy/helm/taskwire/values.schema.json"
)

// notChartSettings are the flags that the chart sets itself, and one under which a service would do no work.
var notChartSettings = []string{
	"config", "listen", "nats-url", "database-url", "api-token", "lease-name", "lease-namespace", "rules", "prices",
	"dry-run",
}

// tableByFlag has the type of each flag that is a table.
var tableByFlag = map[string]any{
	"accelerators":      accelerator.Table{},
	"groups":            grouping.Table{},
	"scheduler-reasons": scheduling.Table{},
	"signatures":        logscan.Table{},
	"workloads":         workloads.Table{},
}

// kubernetesTypes are those that the chart passes on as they are.
var kubernetesTypes = []any{
	corev1.Affinity{}, corev1.Container{}, corev1.LocalObjectReference{}, corev1.Toleration{},
	networkingv1.NetworkPolicyPeer{}, rbacv1.PolicyRule{},
}

type jsonObject = map[string]any

func TestTheChartsSchemaHasEverySetting(t *testing.T) {
	want := chartSchema(t)
	if *update {
		if err := os.WriteFile(chartSchemaPath, want, 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	if got, err := os.ReadFile(chartSchemaPath); err != nil || !bytes.Equal(got, want) {
		t.Error("the chart's values.schema.json is stale: run go test ./internal/cli -update")
	}
}

// chartSchema returns the hand-written part of the schema, completed with the definitions that come from Go.
func chartSchema(t *testing.T) []byte {
	source, err := os.ReadFile(chartSchemaSourcePath)
	if err != nil {
		t.Fatal(err)
	}
	var schema jsonObject
	if err := yaml.Unmarshal(source, &schema); err != nil {
		t.Fatal(err)
	}
	schema["$comment"] = "Generated from ../values.schema.yaml by: go test ./internal/cli -update"

	definitions := schema["$defs"].(jsonObject)
	definitions["settings"] = settingsSchema(t)
	definitions["sinkType"] = jsonObject{"enum": rules.SinkTypes()}
	reflector := jsonschema.Reflector{RequiredFromJSONSchemaTags: true, Mapper: schemaOfScalarType}
	for _, value := range kubernetesTypes {
		for name, definition := range reflector.Reflect(value).Definitions {
			definitions[name] = definition
		}
	}

	// Going through JSON turns the library's schemas into plain maps too.
	var plain any
	if err := json.Unmarshal(compactJSON(t, schema), &plain); err != nil {
		t.Fatal(err)
	}
	refuseUnknownKeys(plain)
	return compactJSON(t, plain)
}

// settingsSchema describes the settings file of the three services.
func settingsSchema(t *testing.T) jsonObject {
	properties := jsonObject{}
	addFlag := func(flag *pflag.Flag) {
		if !slices.Contains(notChartSettings, flag.Name) {
			properties[flag.Name] = flagSchema(t, flag)
		}
	}

	root := new(app).rootCommand()
	root.PersistentFlags().VisitAll(addFlag)
	for _, cmd := range root.Commands() {
		if slices.Contains([]string{watcherService, archiverService, notifierService}, cmd.Name()) {
			cmd.Flags().VisitAll(addFlag)
		}
	}
	return jsonObject{"type": "object", "properties": properties}
}

func flagSchema(t *testing.T, flag *pflag.Flag) any {
	switch value := flag.Value.(type) {
	case settings.Table:
		return tableSchema(t, flag.Name)
	case pflag.SliceValue:
		return definitionRef("strings")
	case *choice:
		return jsonObject{"enum": value.allowed}
	}

	switch flag.Value.Type() {
	case "string":
		return jsonObject{"type": "string"}
	case "bool":
		return jsonObject{"type": "boolean"}
	case "int", "int64":
		return jsonObject{"type": "integer"}
	case "duration", "length":
		return definitionRef("duration")
	}
	t.Fatalf("--%s has the type %s: add that to flagSchema", flag.Name, flag.Value.Type())
	return nil
}

func tableSchema(t *testing.T, flagName string) *jsonschema.Schema {
	table, isListed := tableByFlag[flagName]
	if !isListed {
		t.Fatalf("--%s is a table: add its type to tableByFlag", flagName)
	}
	reflector := jsonschema.Reflector{
		FieldNameTag:               "yaml",
		Anonymous:                  true,
		DoNotReference:             true,
		RequiredFromJSONSchemaTags: true,
		Mapper:                     schemaOfScalarType,
	}
	schema := reflector.Reflect(table)
	schema.Version = "" // Only the top of a schema names its version.
	return schema
}

// schemaOfScalarType describes the Go types that are written as one value, whatever they hold. For others it gives nil.
func schemaOfScalarType(goType reflect.Type) *jsonschema.Schema {
	switch {
	case goType == reflect.TypeFor[time.Duration]():
		return definitionRef("duration")
	case goType == reflect.TypeFor[resource.Quantity]():
		return definitionRef("quantity")
	case goType == reflect.TypeFor[intstr.IntOrString]():
		return definitionRef("scalar")
	case reflect.PointerTo(goType).Implements(reflect.TypeFor[yaml.Unmarshaler]()):
		return definitionRef("scalar")
	}
	return nil
}

func definitionRef(name string) *jsonschema.Schema { return &jsonschema.Schema{Ref: "#/$defs/" + name} }

// refuseUnknownKeys closes every object that has properties. It says so in two ways, because Helm's error for one
// gives the place of the mistake, and its error for the other lists the right keys.
func refuseUnknownKeys(node any) {
	schema, isObject := node.(jsonObject)
	if !isObject {
		return
	}
	for _, child := range schema {
		refuseUnknownKeys(child)
	}
	if properties, hasProperties := schema["properties"].(jsonObject); hasProperties {
		schema["additionalProperties"] = false
		schema["propertyNames"] = jsonObject{"enum": slices.Sorted(maps.Keys(properties))}
	}
}

var (
	// innermostObject matches an object with no other in it. A string never holds a line break, so the braces of a
	// pattern are not taken for an object's.
	innermostObject = regexp.MustCompile(`\{\n(?:.*[^{\n]\n)*?\s*\}`)
	lineBreak       = regexp.MustCompile(`\n\s*`)
)

// compactJSON returns indented JSON in which each innermost object takes only one line.
func compactJSON(t *testing.T, value any) []byte {
	indented, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	joinLines := func(object []byte) []byte { return lineBreak.ReplaceAll(object, []byte(" ")) }
	return append(innermostObject.ReplaceAllFunc(indented, joinLines), '\n')
}
