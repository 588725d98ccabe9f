package compat

import (
	"fmt"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// load reads a package's types as the compiler exports them.
func load(t *testing.T, path string) *types.Package {
	t.Helper()
	return must(importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, fmt.Errorf("go list %s: %w", path, err)
		}
		return os.Open(strings.TrimSpace(string(file)))
	}).Import(path))(t)
}

// valuesOf lists a package's exported constants of one string type.
func valuesOf(pkg *types.Package, typeName string) (values []string) {
	for _, name := range pkg.Scope().Names() {
		if c, ok := pkg.Scope().Lookup(name).(*types.Const); ok && c.Exported() && c.Type().String() == pkg.Path()+"."+typeName {
			values = append(values, constant.StringVal(c.Val()))
		}
	}
	return values
}

// features has a line for each thing that an importer can depend on, so that a
// compatible change only adds lines.
func features(pkg *types.Package) (lines []string) {
	add := func(format string, args ...any) {
		lines = append(lines, strings.TrimSpace(pkg.Name()+"."+fmt.Sprintf(format, args...)))
	}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			add("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			add("%s var %s", name, spell(object.Type()))
		case *types.Func:
			add("%s %s", name, spell(object.Type()))
		case *types.TypeName:
			typ := object.Type()
			if fields, ok := typ.Underlying().(*types.Struct); ok {
				add("%s type struct", name)
				for i := range fields.NumFields() {
					if field := fields.Field(i); field.Exported() {
						add("%s.%s %s %s %s", name, field.Name(), map[bool]string{false: "field", true: "embedded"}[field.Embedded()], spell(field.Type()), fields.Tag(i))
					}
				}
			} else {
				add("%s type %s", name, spell(typ.Underlying()))
			}
			if types.Comparable(typ) {
				add("%s is comparable", name)
			}
			for prefix, receiver := range map[string]types.Type{"": typ, "*": types.NewPointer(typ)} {
				for method := range types.NewMethodSet(receiver).Methods() {
					if method.Obj().Exported() {
						add("%s.%s method of %s%[1]s %[4]s", name, method.Obj().Name(), prefix, spell(method.Type()))
					}
				}
			}
		}
	}
	return lines
}

// spell writes a type, and a function's without its parameters' names.
func spell(typ types.Type) string {
	if f, ok := typ.(*types.Signature); ok {
		nameless := func(tuple *types.Tuple) *types.Tuple {
			var all []*types.Var
			for v := range tuple.Variables() {
				all = append(all, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(all...)
		}
		typ = types.NewSignatureType(nil, nil, nil, nameless(f.Params()), nameless(f.Results()), f.Variadic())
	}
	return types.TypeString(typ, (*types.Package).Name)
}

func TestTheGoAPIOnlyGrows(t *testing.T) {
	const path = "testdata/api.txt"
	promised, now := readLines(t, path), append(features(load(t, eventsPackage)), features(load(t, eventsPackage+"/eventstest"))...)
	for _, line := range promised {
		if !slices.Contains(now, line) {
			t.Errorf("importers may depend on this, which was changed or removed: %s", line)
		}
	}
	added := slices.DeleteFunc(now, func(line string) bool { return slices.Contains(promised, line) })
	if *update {
		writeLines(t, path, slices.Sorted(slices.Values(append(promised, added...))))
	} else if len(added) > 0 {
		t.Errorf("if these are to be kept for good, run go test ./test/compat -update:\n%s", strings.Join(added, "\n"))
	}
}
