package yamlfile

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Row is one entry of a table that users can extend, such as the table of workload
// kinds. It is a struct whose fields all have yaml tags, with no options in them.
type Row interface {
	// Check says what is missing or inconsistent in a row that has been decoded.
	Check() error
}

// Parse reads a table: a YAML list of rows. Empty text has no rows, and only the
// first document is read.
func Parse[T Row](text string) ([]T, error) {
	for list, err := range Documents([]byte(text)) {
		if err != nil {
			return nil, err
		}
		return Decode[T](list)
	}
	return nil, nil
}

// Must is [Parse] for a built-in table. It panics on an error.
func Must[T Row](text string) []T {
	rows, err := Parse[T](text)
	if err != nil {
		panic(err)
	}
	return rows
}

// Decode is [Parse] for a list that is part of a larger file.
func Decode[T Row](list *yaml.Node) ([]T, error) {
	if list.Kind != yaml.SequenceNode {
		return nil, At(list.Line, "expected a list, each entry starting with a dash")
	}
	rows := make([]T, len(list.Content))
	for i, node := range list.Content {
		if err := checkShape(node, reflect.TypeFor[T]()); err != nil {
			return nil, err
		}
		if err := node.Decode(&rows[i]); err != nil {
			return nil, err
		}
		if err := rows[i].Check(); err != nil {
			return nil, At(node.Line, "%v", err)
		}
	}
	return rows, nil
}

// checkShape checks that a node can be decoded into a Go type. The YAML library
// would ignore unknown keys, and would describe a wrong value in Go's terms.
func checkShape(node *yaml.Node, goType reflect.Type) error {
	node = Resolve(node)
	if unmarshaler, ok := reflect.New(goType).Interface().(yaml.Unmarshaler); ok {
		return node.Decode(unmarshaler)
	}
	switch goType.Kind() {
	case reflect.Slice:
		return checkList(node, goType.Elem())
	case reflect.Struct:
		return checkStruct(node, goType)
	default:
		return checkValue(node, goType)
	}
}

func checkList(list *yaml.Node, itemType reflect.Type) error {
	if list.Kind != yaml.SequenceNode {
		return At(list.Line, "expected a list, like [a, b]")
	}
	for _, item := range list.Content {
		if err := checkShape(item, itemType); err != nil {
			return err
		}
	}
	return nil
}

func checkStruct(mapping *yaml.Node, structType reflect.Type) error {
	var keys []string
	for field := range structType.Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	if mapping.Kind != yaml.MappingNode {
		return At(mapping.Line, "expected keys and values; the keys are %s", strings.Join(keys, ", "))
	}
	return EachPair(mapping, func(key, value *yaml.Node) error {
		if err := OneOf("key", key.Value, keys); err != nil {
			return err
		}
		field := structType.Field(slices.Index(keys, key.Value))
		return checkShape(value, field.Type)
	})
}

func checkValue(node *yaml.Node, goType reflect.Type) error {
	err := node.Decode(reflect.New(goType).Interface())
	if _, wrongType := errors.AsType[*yaml.TypeError](err); !wrongType {
		return err
	}
	// time.Duration gives "duration", and a type with no name its kind, such as "map".
	typeName := strings.ToLower(cmp.Or(goType.Name(), goType.Kind().String()))
	return At(node.Line, "%.60q is not a valid %s", node.Value, typeName)
}
