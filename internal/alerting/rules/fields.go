package rules

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// schema shows CEL the structs of pkg/events under their JSON names. What is
// absent reads as empty, so that a rule need not guard every step of a path.
type schema struct {
	types.Provider
	structs map[string]map[string]*types.FieldType
}

var timeType = reflect.TypeFor[time.Time]()

// declare returns the CEL type of a Go type, and learns the structs within it.
func (s *schema) declare(t reflect.Type) *types.Type {
	switch t.Kind() {
	case reflect.Pointer:
		return s.declare(t.Elem())
	case reflect.String:
		return types.StringType
	case reflect.Bool:
		return types.BoolType
	case reflect.Float64:
		return types.DoubleType
	case reflect.Slice:
		return types.NewListType(s.declare(t.Elem()))
	case reflect.Map:
		return types.NewMapType(types.StringType, s.declare(t.Elem()))
	case reflect.Struct:
		if t == timeType {
			return types.TimestampType
		}
		s.declareStruct(t)
		return types.NewObjectType(t.String())
	case reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint64:
		return types.IntType
	}
	return types.DynType
}

func (s *schema) declareStruct(t reflect.Type) {
	if s.structs[t.String()] != nil {
		return
	}
	fields := map[string]*types.FieldType{}
	s.structs[t.String()] = fields
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		read := func(target any) reflect.Value { return target.(reflect.Value).FieldByIndex(f.Index) }
		fields[name] = &types.FieldType{
			Type:    s.declare(f.Type),
			IsSet:   func(target any) bool { return !read(target).IsZero() },
			GetFrom: func(target any) (any, error) { return valueOf(read(target)), nil },
		}
	}
}

func (s *schema) FindStructType(name string) (*types.Type, bool) {
	if s.structs[name] == nil {
		return s.Provider.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
}

func (s *schema) FindStructFieldNames(name string) ([]string, bool) {
	return slices.Sorted(maps.Keys(s.structs[name])), s.structs[name] != nil
}

func (s *schema) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	f, ok := s.structs[name][field]
	return f, ok
}

func valueOf(v reflect.Value) ref.Val {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return valueOf(reflect.Zero(v.Type().Elem()))
		}
		return valueOf(v.Elem())
	case reflect.String:
		return types.String(v.String())
	case reflect.Uint64:
		return types.Int(v.Uint())
	case reflect.Slice:
		items := make([]ref.Val, v.Len())
		for i := range items {
			items[i] = valueOf(v.Index(i))
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case reflect.Map:
		return lenientMap{types.NewDynamicMap(types.DefaultTypeAdapter, v.Interface()), valueOf(reflect.Zero(v.Type().Elem()))}
	case reflect.Struct:
		if v.Type() != timeType {
			return object{v}
		}
	}
	return types.DefaultTypeAdapter.NativeToValue(v.Interface())
}

// lenientMap reads a missing key as empty, as a label selector does.
type lenientMap struct {
	traits.Mapper
	empty ref.Val
}

func (m lenientMap) Find(key ref.Val) (ref.Val, bool) {
	if value, ok := m.Mapper.Find(key); ok {
		return value, true
	}
	return m.empty, true
}

func (m lenientMap) Get(key ref.Val) ref.Val {
	value, _ := m.Find(key)
	return value
}

// object is a struct as a CEL value. Its fields are read through the schema.
type object struct{ v reflect.Value }

func (o object) ConvertToNative(reflect.Type) (any, error) { return nil, errors.ErrUnsupported }

func (o object) ConvertToType(t ref.Type) ref.Val {
	return types.NewErr("%s is no %s", o.v.Type(), t.TypeName())
}

func (o object) Equal(other ref.Val) ref.Val {
	same, ok := other.(object)
	return types.Bool(ok && reflect.DeepEqual(o.v.Interface(), same.v.Interface()))
}

func (o object) Type() ref.Type { return types.NewObjectType(o.v.Type().String()) }

func (o object) Value() any { return o.v }
