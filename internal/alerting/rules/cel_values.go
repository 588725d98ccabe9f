package rules

import (
	"errors"
	"reflect"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// celValue converts part of an event to a value of the type that [schema] declares.
//
// Whatever is absent reads as empty, so that a rule need not guard every step of a
// path: task.duplicate.runs is 0 for an event that has no task.
func celValue(value reflect.Value) ref.Val {
	switch value.Kind() {
	case reflect.Pointer:
		if value.IsNil() {
			return emptyElement(value.Type())
		}
		return celValue(value.Elem())
	case reflect.String:
		return types.String(value.String())
	case reflect.Uint64:
		return types.Int(value.Uint())
	case reflect.Slice:
		items := make([]ref.Val, value.Len())
		for i := range items {
			items[i] = celValue(value.Index(i))
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case reflect.Map:
		return lenientMap{
			Mapper: types.NewDynamicMap(types.DefaultTypeAdapter, value.Interface()),
			empty:  emptyElement(value.Type()),
		}
	case reflect.Struct:
		if value.Type() != timeType {
			return structValue{value}
		}
	}
	return types.DefaultTypeAdapter.NativeToValue(value.Interface())
}

// emptyElement returns the zero value of what a pointer type points to, or of what a
// map type holds.
func emptyElement(container reflect.Type) ref.Val {
	return celValue(reflect.Zero(container.Elem()))
}

// lenientMap is a CEL map in which a missing key reads as empty, where CEL's own maps
// fail. So labels["team"] == "ml" is simply false without that label, as it is in a
// label selector. The "in" operator still tells whether a key is there.
type lenientMap struct {
	traits.Mapper
	empty ref.Val
}

func (m lenientMap) Find(key ref.Val) (ref.Val, bool) {
	if value, found := m.Mapper.Find(key); found {
		return value, true
	}
	return m.empty, true
}

func (m lenientMap) Get(key ref.Val) ref.Val {
	value, _ := m.Find(key)
	return value
}

// structValue is a Go struct as a CEL value, a [ref.Val]. CEL reads its fields through
// the functions that [schema.declareStruct] makes.
type structValue struct{ value reflect.Value }

func (s structValue) ConvertToNative(reflect.Type) (any, error) { return nil, errors.ErrUnsupported }

func (s structValue) ConvertToType(target ref.Type) ref.Val {
	return types.NewErr("%s is no %s", s.value.Type(), target.TypeName())
}

func (s structValue) Equal(other ref.Val) ref.Val {
	otherStruct, isStruct := other.(structValue)
	return types.Bool(isStruct && reflect.DeepEqual(s.value.Interface(), otherStruct.value.Interface()))
}

func (s structValue) Type() ref.Type { return types.NewObjectType(s.value.Type().String()) }

func (s structValue) Value() any { return s.value }
