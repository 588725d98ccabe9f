package rules

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"
)

// schema is the [types.Provider] that describes the structs of pkg/events to CEL. It
// gives their fields the names that they have in JSON, so that an expression reads like
// the event: cause.exitCode. cel_values.go converts the values.
type schema struct {
	// Provider answers for CEL's own types.
	types.Provider
	// structs holds the fields of each struct, by the name of its Go type, such as
	// "events.Pod", and then by JSON name.
	structs map[string]map[string]*types.FieldType
}

// timeType is the one struct that CEL sees as a single value, a timestamp.
var timeType = reflect.TypeFor[time.Time]()

// declare returns the CEL type of a Go type, and adds the structs within it to the schema.
func (s *schema) declare(goType reflect.Type) *types.Type {
	switch goType.Kind() {
	case reflect.Pointer:
		return s.declare(goType.Elem())
	case reflect.String:
		return types.StringType
	case reflect.Bool:
		return types.BoolType
	case reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint64:
		return types.IntType
	case reflect.Float64:
		return types.DoubleType
	case reflect.Slice:
		return types.NewListType(s.declare(goType.Elem()))
	case reflect.Map:
		return types.NewMapType(types.StringType, s.declare(goType.Elem()))
	case reflect.Struct:
		if goType == timeType {
			return types.TimestampType
		}
		s.declareStruct(goType)
		return types.NewObjectType(goType.String())
	default:
		return types.DynType
	}
}

// declareStruct adds a struct's fields that have a JSON name, including those of the
// structs that it embeds.
func (s *schema) declareStruct(structType reflect.Type) {
	if _, declared := s.structs[structType.String()]; declared {
		return
	}
	// The struct is added before its fields, in case one of them leads back to it.
	fields := map[string]*types.FieldType{}
	s.structs[structType.String()] = fields

	for _, field := range reflect.VisibleFields(structType) {
		jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if jsonName == "" {
			continue
		}
		// The target that CEL passes is the result of structValue.Value.
		read := func(target any) reflect.Value { return target.(reflect.Value).FieldByIndex(field.Index) }
		fields[jsonName] = &types.FieldType{
			Type:    s.declare(field.Type),
			IsSet:   func(target any) bool { return !read(target).IsZero() }, // This answers has().
			GetFrom: func(target any) (any, error) { return celValue(read(target)), nil },
		}
	}
}

func (s *schema) FindStructType(structName string) (*types.Type, bool) {
	if _, declared := s.structs[structName]; !declared {
		return s.Provider.FindStructType(structName)
	}
	return types.NewTypeTypeWithParam(types.NewObjectType(structName)), true
}

func (s *schema) FindStructFieldNames(structName string) ([]string, bool) {
	fields, declared := s.structs[structName]
	return slices.Sorted(maps.Keys(fields)), declared
}

func (s *schema) FindStructFieldType(structName, fieldName string) (*types.FieldType, bool) {
	field, found := s.structs[structName][fieldName]
	return field, found
}
