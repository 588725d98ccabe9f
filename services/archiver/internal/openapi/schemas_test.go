package openapi

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
)

type object = map[string]any

// schemas describes Go types as encoding/json writes them, in their comments' words.
type schemas struct {
	t *testing.T
	// comments are by package.Type and package.Type.Field.
	comments map[string]string
	named    object
	types    map[string]reflect.Type
}

func answerSchemas(t *testing.T) object {
	s := schemas{t, map[string]string{}, object{}, map[string]reflect.Type{}}
	for _, dir := range []string{"internal/archive/api", "internal/archive/explain", "pkg/events"} {
		s.readComments("../../../../" + dir)
	}
	for _, answer := range []any{
		api.Overview{}, api.Changes{}, api.TaskDetail{}, api.Usage{}, api.Error{},
		api.List[api.Task]{}, api.List[api.Pod]{}, api.List[api.Node]{}, api.List[api.NodeFailures]{}, api.List[api.Alert]{}, api.List[api.Event]{},
	} {
		s.of(reflect.TypeOf(answer))
	}
	return s.named
}

var docLink = regexp.MustCompile(`\[\*?([\w.]+)\]`)

func (s schemas) readComments(dir string) {
	files, err := filepath.Glob(dir + "/*.go")
	must(s.t, err)
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		must(s.t, err)
		keep := func(key string, doc *ast.CommentGroup) {
			s.comments[file.Name.Name+"."+key] = docLink.ReplaceAllString(strings.Join(strings.Fields(doc.Text()), " "), "$1")
		}
		for _, decl := range file.Decls {
			types, ok := decl.(*ast.GenDecl)
			if !ok || types.Tok != token.TYPE || len(types.Specs) != 1 {
				continue
			}
			spec := types.Specs[0].(*ast.TypeSpec)
			keep(spec.Name.Name, types.Doc)
			if fields, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range fields.Fields.List {
					for _, name := range field.Names {
						keep(spec.Name.Name+"."+name.Name, field.Doc)
					}
				}
			}
		}
	}
}

// publishedNames are the schemas whose published names differ from their Go
// types' names. Clients are generated from these names, so they never change.
var publishedNames = map[string]string{
	"api.ClusterStatus":   "Feed",
	"api.NodePod":         "Tenant",
	"explain.Explanation": "Story",
	"explain.FocusPod":    "StoryCulprit",
}

// goName is package.Type, with no type argument.
func goName(t reflect.Type) string {
	name, _, _ := strings.Cut(t.Name(), "[")
	return path.Base(t.PkgPath()) + "." + name
}

// schemaName tells an event's task, pod, node and alert from the archive's, and a story's parts from both.
func schemaName(t reflect.Type) string {
	switch name := goName(t); {
	case publishedNames[name] != "":
		return publishedNames[name]
	case name == "api.List":
		return t.Field(0).Type.Elem().Name() + "List"
	case name == "events.Task", name == "events.Pod", name == "events.Node", name == "events.Alert", name == "events.Data":
		return "Event" + t.Name()
	case strings.HasPrefix(name, "explain."):
		return "Story" + t.Name()
	}
	return t.Name()
}

func (s schemas) of(t reflect.Type) object {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case kind == reflect.Pointer:
		return s.of(t.Elem())
	case kind == reflect.String, kind == reflect.Bool:
		return object{"type": strings.Replace(kind.String(), "bool", "boolean", 1)}
	case kind == reflect.Int, kind == reflect.Int64, kind == reflect.Uint64:
		return object{"type": "integer", "format": "int64"}
	case kind == reflect.Float64:
		return object{"type": "number", "format": "double"}
	case kind == reflect.Slice:
		return object{"type": "array", "items": s.of(t.Elem())}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case kind != reflect.Struct:
		s.t.Fatalf("no schema is known for %s", t)
	}
	name := schemaName(t)
	if s.types[name] == nil {
		s.types[name] = t
		s.named[name] = s.ofStruct(t)
	} else if s.types[name] != t {
		s.t.Fatalf("%s and %s would both be called %s: rename one in schemaName", t, s.types[name], name)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (s schemas) ofStruct(t reflect.Type) object {
	properties, required := object{}, []string{}
	// Breadth first, since a field hides one of its name that is embedded deeper.
	for queue := []reflect.Type{t}; len(queue) > 0; queue = queue[1:] {
		for field := range queue[0].Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous && name == "" {
				queue = append(queue, field.Type)
			}
			if name == "" || name == "-" || properties[name] != nil {
				continue
			}
			key := goName(queue[0]) + "." + field.Name
			if key == "api.TaskDetail.Story" { // Its package cannot name the type.
				field.Type = reflect.TypeFor[explain.Explanation]()
			}
			properties[name] = s.describe(s.of(field.Type), key)
			if options == "" {
				required = append(required, name)
			}
		}
	}
	schema := object{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = required
	}
	return s.describe(schema, goName(t))
}

// describe leaves a reference alone, which may have nothing beside it.
func (s schemas) describe(schema object, key string) object {
	if comment := s.comments[key]; comment != "" && schema["$ref"] == nil {
		schema["description"] = comment
	}
	return schema
}
