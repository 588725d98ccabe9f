package openapi

import (
	"path"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
)

// answers has a value of each type that a route can answer with.
var answers = []any{
	api.Overview{},
	api.Changes{},
	api.TaskDetail{},
	api.InterruptionDetail{},
	api.PodDetail{},
	api.NodeHistory{},
	api.Usage{},
	api.Error{},
	api.List[api.Task]{},
	api.List[api.Pod]{},
	api.List[api.Node]{},
	api.List[api.NodeFailures]{},
	api.List[api.Suspect]{},
	api.List[api.Alert]{},
	api.List[api.Event]{},
}

// answerSchemas returns the schemas of the answers and of every struct in them, by name.
func answerSchemas(t *testing.T) object {
	builder := schemaBuilder{
		t:        t,
		comments: readDocComments(t, "internal/archive/api", "internal/archive/explain", "pkg/events"),
		schemas:  object{},
		goTypes:  map[string]reflect.Type{},
	}
	for _, answer := range answers {
		builder.schemaOf(reflect.TypeOf(answer))
	}
	return builder.schemas
}

// schemaBuilder describes Go types as encoding/json writes them. The descriptions
// are the types' doc comments.
type schemaBuilder struct {
	t        *testing.T
	comments docComments
	// schemas has each struct's schema, and goTypes its Go type, by schemaName.
	schemas object
	goTypes map[string]reflect.Type
}

// schemaOf returns a type's schema. For a struct that is a reference.
func (b schemaBuilder) schemaOf(goType reflect.Type) object {
	if goType == reflect.TypeFor[time.Time]() {
		return object{"type": "string", "format": "date-time"}
	}
	switch goType.Kind() {
	case reflect.Pointer:
		return b.schemaOf(goType.Elem())
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return object{"type": "integer", "format": "int64"}
	case reflect.Float64:
		return object{"type": "number", "format": "double"}
	case reflect.Slice:
		return object{"type": "array", "items": b.schemaOf(goType.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": b.schemaOf(goType.Elem())}
	case reflect.Struct:
		return b.referenceTo(goType)
	default:
		b.t.Fatalf("no schema is known for %s", goType)
		return nil
	}
}

// referenceTo returns a reference to a struct's schema, which it adds the first time.
func (b schemaBuilder) referenceTo(structType reflect.Type) object {
	name := schemaName(structType)
	earlier, exists := b.goTypes[name]
	if exists && earlier != structType {
		b.t.Fatalf("%s and %s would both be called %s: rename one in schemaName", structType, earlier, name)
	}
	if !exists {
		b.goTypes[name] = structType
		b.schemas[name] = b.structSchema(structType)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (b schemaBuilder) structSchema(structType reflect.Type) object {
	properties := object{}
	var required []string
	for _, field := range jsonFields(structType) {
		if field.goName == "api.TaskDetail.Story" {
			// It is declared as raw JSON, because package api cannot import explain.
			field.goType = reflect.TypeFor[explain.Explanation]()
		}
		properties[field.name] = b.withDescription(b.schemaOf(field.goType), field.goName)
		if !field.optional {
			required = append(required, field.name)
		}
	}

	schema := object{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = required
	}
	return b.withDescription(schema, qualifiedName(structType))
}

// withDescription adds the doc comment of a type or a field. It leaves a reference
// alone, because OpenAPI allows nothing beside one.
func (b schemaBuilder) withDescription(schema object, goName string) object {
	_, isReference := schema["$ref"]
	if comment := b.comments[goName]; comment != "" && !isReference {
		schema["description"] = comment
	}
	return schema
}

// jsonField is a field that encoding/json writes.
type jsonField struct {
	name     string
	optional bool
	// goName is like "api.Task.Cluster".
	goName string
	goType reflect.Type
}

// jsonFields returns a struct's tagged fields, with those of its embedded structs.
// It goes breadth first, because a field hides one of the same name that is embedded deeper.
func jsonFields(structType reflect.Type) []jsonField {
	var fields []jsonField
	seen := map[string]bool{}
	for queue := []reflect.Type{structType}; len(queue) > 0; queue = queue[1:] {
		declaringType := queue[0]
		for field := range declaringType.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous && name == "" {
				queue = append(queue, field.Type)
			}
			if name == "" || name == "-" || seen[name] {
				continue
			}
			seen[name] = true
			fields = append(fields, jsonField{
				name:     name,
				optional: options != "",
				goName:   qualifiedName(declaringType) + "." + field.Name,
				goType:   field.Type,
			})
		}
	}
	return fields
}

// publishedNames are the schemas whose published names differ from their Go
// types' names. Clients are generated from these names, so they never change.
var publishedNames = map[string]string{
	"api.ClusterStatus":   "Feed",
	"api.NodePod":         "Tenant",
	"explain.Explanation": "Story",
	"explain.FocusPod":    "StoryCulprit",

	// Package api has a Task, a Pod, a Node, an Alert and an Interruption of its own.
	"events.Task":         "EventTask",
	"events.Pod":          "EventPod",
	"events.Node":         "EventNode",
	"events.Alert":        "EventAlert",
	"events.Data":         "EventData",
	"events.Interruption": "EventInterruption",
}

// schemaName returns the name under which a struct is published.
func schemaName(structType reflect.Type) string {
	goName := qualifiedName(structType)
	if name, ok := publishedNames[goName]; ok {
		return name
	}
	if goName == "api.List" {
		itemType := structType.Field(0).Type.Elem()
		return itemType.Name() + "List"
	}
	if strings.HasPrefix(goName, "explain.") {
		return "Story" + structType.Name()
	}
	return structType.Name()
}

// qualifiedName is like "api.List", with no type argument.
func qualifiedName(goType reflect.Type) string {
	name, _, _ := strings.Cut(goType.Name(), "[")
	return path.Base(goType.PkgPath()) + "." + name
}
