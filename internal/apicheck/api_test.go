package apicheck

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"ingestd/internal/testkit/promise"
)

var update = flag.Bool("update", false, "add what is newly exported to testdata/api.txt")

func TestTheExportedAPIOnlyGrows(t *testing.T) {
	var public []string
	for _, path := range goList(t, "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "ingestd/...") {
		if !strings.Contains(path+"/", "/internal/") && !strings.HasPrefix(path, "ingestd/loadtest/") {
			public = append(public, path)
		}
	}
	compiled := map[string]string{}
	for _, line := range goList(t, append([]string{"-export", "-f", "{{.ImportPath}}={{.Export}}"}, public...)...) {
		path, file, _ := strings.Cut(line, "=")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var lines []string
	for _, path := range public {
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				for _, line := range describe(pkg.Scope().Lookup(name)) {
					lines = append(lines, path+": "+line)
				}
			}
		}
	}
	promise.Keep(t, "testdata/api.txt", lines, *update)
}

func goList(t *testing.T, args ...string) []string {
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

// describe gives a line to each thing that a caller can depend on. An interface is one line, since
// a new method breaks those who implement it.
func describe(object types.Object) []string {
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", name, spell(object.Type()))}
	case *types.Func:
		return []string{"func " + name + signature(object)}
	}
	var lines []string
	switch shape := object.Type().Underlying().(type) {
	case *types.Interface:
		var methods []string
		for m := range shape.Methods() {
			methods = append(methods, m.Name()+signature(m))
		}
		return []string{fmt.Sprintf("type %s interface{%s}", name, strings.Join(methods, "; "))}
	case *types.Struct:
		lines = append(lines, "type "+name+" struct")
		for field := range shape.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), spell(field.Type())))
			}
		}
	default:
		lines = append(lines, fmt.Sprintf("type %s %s", name, spell(shape)))
	}
	for m := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if m.Obj().Exported() {
			lines = append(lines, fmt.Sprintf("method %s.%s%s", name, m.Obj().Name(), signature(m.Obj())))
		}
	}
	return lines
}

func signature(function types.Object) string {
	return strings.TrimPrefix(spell(function.Type()), "func")
}

// spell leaves out the names of a function's parameters, which are free to change.
func spell(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range tuple.Variables() {
				vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}
