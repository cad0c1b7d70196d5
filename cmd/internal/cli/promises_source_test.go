package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/plyard/plyard/"

// A source is a package whose types have been checked.
type source struct {
	*types.Package
	types.Info
	positions *token.FileSet
	files     []*ast.File
}

// addSource adds what only the code can tell. Each package that has a reader must be among this one's imports.
func (p promises) addSource(t *testing.T) {
	readers := map[string]func(*source){
		"cmd/internal/cli":         p.addResults,
		"cmd/internal/cli/jobspec": func(s *source) { p.addKeys(s, "job") },
		"rm/queuefile":             func(s *source) { p.addKeys(s, "queues") },
		"chaos/drill":              func(s *source) { p.addKeys(s, "drill") },
		"cmd/internal/ui":          func(s *source) { p.addRoutes(s, "ui") },
		"rm/internal/gateway":      func(s *source) { p.addRoutes(s, "hadoop-rest"); p.addRESTFields(s) },
		"rpc/monitor":              func(s *source) { p.addRoutes(s, "metrics") },
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-export", "-json=ImportPath,Dir,GoFiles,Export", ".", modulePath+"rpc/...")
	list.Stderr = t.Output()
	listed, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	positions, compiled := token.NewFileSet(), map[string]string{}
	config := types.Config{Importer: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })}
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); { // Each comes after those that it imports.
		var pkg struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
		}
		if err := decoder.Decode(&pkg); err != nil {
			t.Fatal(err)
		}
		compiled[pkg.ImportPath] = pkg.Export
		path := strings.TrimPrefix(pkg.ImportPath, modulePath)
		read, public := readers[path], strings.HasPrefix(path, "rpc/") && !strings.Contains(path, "/internal")
		if read == nil && !public {
			continue
		}
		s := &source{positions: positions, Info: types.Info{Types: map[ast.Expr]types.TypeAndValue{}}}
		for _, name := range pkg.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			s.files = append(s.files, file)
		}
		config.IgnoreFuncBodies = read == nil
		if s.Package, err = config.Check(pkg.ImportPath, positions, s.files, &s.Info); err != nil {
			t.Fatal(err)
		}
		if public {
			p.addNames(s, path)
		}
		if read != nil {
			read(s)
		}
	}
}

// addNames adds a package's exported names, but for the generated ones, which buf guards.
func (p promises) addNames(s *source, path string) {
	promised := func(o types.Object) bool {
		return o.Exported() && !strings.HasSuffix(s.positions.Position(o.Pos()).Filename, ".pb.go")
	}
	for _, name := range s.Scope().Names() {
		o := s.Scope().Lookup(name)
		if _, isType := o.(*types.TypeName); isType && o.Exported() {
			byValue := types.NewMethodSet(o.Type())
			for method := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
				receiver := name
				if byValue.Lookup(method.Obj().Pkg(), method.Obj().Name()) == nil {
					receiver = "(*" + name + ")"
				}
				if promised(method.Obj()) {
					p.addf("go %s %s.%s %s", path, receiver, method.Obj().Name(), s.spell(method.Type()))
				}
			}
		}
		if !promised(o) {
			continue
		}
		what := s.spell(o.Type())
		switch o := o.(type) {
		case *types.Var:
			what = "var " + what
		case *types.Const:
			if what = "const " + what; o.Val().Kind() == constant.String { // A number may be a limit, which may rise.
				what += " = " + o.Val().ExactString()
			}
		case *types.TypeName:
			what = "type " + s.spell(o.Type().Underlying())
			if fields, ok := o.Type().Underlying().(*types.Struct); ok {
				what = "type struct"
				for i := range fields.NumFields() {
					if field := fields.Field(i); promised(field) {
						p[strings.TrimSpace(fmt.Sprintf("go %s %s.%s field %s %s", path, name, field.Name(), s.spell(field.Type()), fields.Tag(i)))] = true
					}
				}
			}
		}
		p.addf("go %s %s %s", path, name, what)
	}
}

// spell leaves out the names of parameters. An interface is one promise, as one more method breaks those who implement it.
func (s *source) spell(t types.Type) string {
	var parts []string
	switch t := t.(type) {
	case *types.Interface:
		if !t.IsMethodSet() || t.Empty() {
			break
		}
		for method := range t.Methods() {
			parts = append(parts, method.Name()+strings.TrimPrefix(s.spell(method.Type()), "func"))
		}
		return "interface{" + strings.Join(parts, "; ") + "}"
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, s.spell(v.Type()))
		}
		return "(" + strings.Join(parts, ", ") + ")"
	case *types.Signature:
		for parameter := range t.TypeParams().TypeParams() {
			parts = append(parts, "["+parameter.Obj().Name()+" "+s.spell(parameter.Constraint())+"]")
		}
		takes := s.spell(t.Params())
		if t.Variadic() {
			takes = strings.TrimSuffix(takes, ")") + "...)"
		}
		return strings.TrimSuffix("func"+strings.Join(parts, "")+takes+" "+s.spell(t.Results()), " ()")
	}
	return types.TypeString(t, (*types.Package).Name)
}

// addResults adds the JSON fields of each result, under the name of its type.
func (p promises) addResults(s *source) {
	isResult := s.Scope().Lookup("result").Type().Underlying().(*types.Interface)
	for _, name := range s.Scope().Names() {
		if o, ok := s.Scope().Lookup(name).(*types.TypeName); ok && types.Implements(types.NewPointer(o.Type()), isResult) {
			p.addJSON("json "+name+" ", o.Type(), nil)
		}
	}
}

func (p promises) addJSON(path string, t types.Type, within []types.Type) {
	if slices.Contains(within, t) || types.NewMethodSet(t).Lookup(nil, "MarshalText") != nil {
		p.addf("%s %s", path, types.TypeString(t, (*types.Package).Name))
		return
	}
	switch shape := t.Underlying().(type) {
	case *types.Pointer:
		p.addJSON(path, shape.Elem(), within)
	case *types.Slice:
		p.addJSON(path+"[]", shape.Elem(), within)
	case *types.Map:
		p.addJSON(path+".*", shape.Elem(), within)
	case *types.Struct:
		for i := range shape.NumFields() {
			field := shape.Field(i)
			switch name, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ","); {
			case field.Embedded() && name == "":
				p.addJSON(path, field.Type(), append(within, t))
			case field.Exported() && name != "-":
				p.addJSON(path+"."+cmp.Or(name, field.Name()), field.Type(), append(within, t))
			}
		}
	default:
		if basic, ok := shape.(*types.Basic); ok && basic.Info()&types.IsNumeric != 0 {
			p.addf("%s number", path)
		} else {
			p.addf("%s %s", path, shape)
		}
	}
}

// keysIn returns the keys that a node gives a map of the named type, in an index or a literal.
func (s *source) keysIn(node ast.Node, mapType string) (names []string) {
	switch node := node.(type) {
	case *ast.IndexExpr:
		if s.has(node.X, mapType) {
			return s.texts(node.Index, nil)
		}
	case *ast.CompositeLit:
		if s.has(node, mapType) {
			for _, pair := range node.Elts {
				names = append(names, s.texts(pair.(*ast.KeyValueExpr).Key, nil)...)
			}
		}
	}
	return names
}

// addKeys adds the keys of a kind of YAML file: those in a yamlfile.Keys, and those of a struct that begins with its key.
func (p promises) addKeys(s *source, kind string) {
	for _, file := range s.files {
		for node := range ast.Preorder(file) {
			names := s.keysIn(node, "yamlfile.Keys")
			if literal, ok := node.(*ast.CompositeLit); ok && len(literal.Elts) > 0 {
				if fields, ok := s.TypeOf(literal).Underlying().(*types.Struct); ok && fields.Field(0).Name() == "key" {
					names = s.texts(literal.Elts[0], nil)
				}
			}
			for _, name := range names {
				p.addf("setting %s %s", kind, name)
			}
		}
	}
}

func (p promises) addRoutes(s *source, port string) {
	ranges := map[string][]string{}
	for _, file := range s.files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.RangeStmt:
				if table, ok := node.X.(*ast.CompositeLit); ok {
					key := types.ExprString(node.Key)
					ranges[key] = nil
					for _, item := range table.Elts {
						if pair, ok := item.(*ast.KeyValueExpr); ok {
							ranges[key] = append(ranges[key], s.texts(pair.Key, nil)...)
						}
					}
				}
			case *ast.CallExpr:
				if method, ok := node.Fun.(*ast.SelectorExpr); ok && s.has(method.X, "http.ServeMux") && strings.HasPrefix(method.Sel.Name, "Handle") {
					for _, pattern := range s.texts(node.Args[0], ranges) {
						p.addf("route %s %s", port, pattern)
					}
				}
			}
		}
	}
}

// addRESTFields adds the keys of the gateway's replies, under the name of the function that sets them.
func (p promises) addRESTFields(s *source) {
	var function string
	for _, file := range s.files {
		for node := range ast.Preorder(file) {
			names := s.keysIn(node, "gateway.object")
			if decl, ok := node.(*ast.FuncDecl); ok {
				function = decl.Name.Name
			} else if call, ok := node.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "list" {
				for _, arg := range call.Args {
					names = append(names, s.texts(arg, nil)...)
				}
			}
			for _, name := range names {
				p.addf("json hadoop-rest %s .%s", function, name)
			}
		}
	}
}

func (s *source) has(e ast.Expr, typeName string) bool {
	return s.TypeOf(e) != nil && strings.HasSuffix(s.TypeOf(e).String(), "/"+typeName)
}

// texts returns the values of a sum of constants and of variables that range over constants.
func (s *source) texts(e ast.Expr, ranges map[string][]string) (values []string) {
	if value := s.Types[e].Value; value != nil && value.Kind() == constant.String {
		return []string{constant.StringVal(value)}
	}
	sum, ok := e.(*ast.BinaryExpr)
	if !ok {
		return ranges[types.ExprString(e)]
	}
	for _, left := range s.texts(sum.X, ranges) {
		for _, right := range s.texts(sum.Y, ranges) {
			values = append(values, left+right)
		}
	}
	return values
}
