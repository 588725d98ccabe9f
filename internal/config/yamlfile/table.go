package yamlfile

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/duration"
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
		if err := decode(node, reflect.ValueOf(&rows[i]).Elem()); err != nil {
			return nil, err
		}
		if err := rows[i].Check(); err != nil {
			return nil, At(node.Line, "%v", err)
		}
	}
	return rows, nil
}

// decode reads a node into a Go value. It leaves only single values to the YAML library,
// which would ignore unknown keys, describe a wrong value in Go's terms, and take time by
// the square of a mapping's size.
func decode(node *yaml.Node, target reflect.Value) error {
	node = Resolve(node)
	switch pointer := target.Addr().Interface().(type) {
	case yaml.Unmarshaler:
		return node.Decode(pointer)
	case *time.Duration:
		return decodeDuration(node, pointer)
	}
	switch target.Kind() {
	case reflect.Slice:
		return decodeList(node, target)
	case reflect.Struct:
		return decodeStruct(node, target)
	case reflect.Map:
		return decodeMap(node, target)
	default:
		return decodeScalar(node, target)
	}
}

func decodeList(list *yaml.Node, target reflect.Value) error {
	if list.Kind != yaml.SequenceNode {
		return At(list.Line, "expected a list, like [a, b]")
	}
	target.Set(reflect.MakeSlice(target.Type(), 0, len(list.Content)))
	for _, node := range list.Content {
		item := reflect.New(target.Type().Elem()).Elem()
		if err := decode(node, item); err != nil {
			return err
		}
		if !IsNull(Resolve(node)) { // A dash with nothing after it adds no item.
			target.Set(reflect.Append(target, item))
		}
	}
	return nil
}

func decodeStruct(mapping *yaml.Node, target reflect.Value) error {
	var keys []string
	for field := range target.Type().Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	if mapping.Kind != yaml.MappingNode {
		return At(mapping.Line, "expected keys and values; the keys are %s", strings.Join(keys, ", "))
	}
	return EachMergedPair(mapping, func(key, value *yaml.Node) error {
		if err := OneOf("key", key.Value, keys); err != nil {
			return err
		}
		return decode(value, target.Field(slices.Index(keys, key.Value)))
	})
}

// decodeMap fills a map whose keys are strings.
func decodeMap(mapping *yaml.Node, target reflect.Value) error {
	if IsNull(mapping) {
		return nil
	}
	target.Set(reflect.MakeMap(target.Type()))
	return EachMergedPair(mapping, func(key, node *yaml.Node) error {
		value := reflect.New(target.Type().Elem()).Elem()
		if err := decode(node, value); err != nil {
			return err
		}
		target.SetMapIndex(reflect.ValueOf(key.Value), value)
		return nil
	})
}

func decodeDuration(node *yaml.Node, target *time.Duration) error {
	if IsNull(node) {
		return nil
	}
	length, err := duration.ParseSigned(node.Value)
	if err != nil {
		return At(node.Line, "%.60q is not a valid duration: write it like 90s, 2m or 7d", node.Value)
	}
	*target = length
	return nil
}

func decodeScalar(node *yaml.Node, target reflect.Value) error {
	if node.Kind != yaml.ScalarNode {
		return At(node.Line, "expected one value, not a list or a mapping: put it in quotes if it is text")
	}
	err := node.Decode(target.Addr().Interface())
	if _, wrongType := errors.AsType[*yaml.TypeError](err); !wrongType {
		return err
	}
	return At(node.Line, "%.60q is not a valid %s", node.Value, strings.ToLower(target.Type().Name()))
}
