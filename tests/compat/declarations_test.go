package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/cedar-engine/cedar-engine/"

// name is a declaration, by its package's folder.
type name struct{ dir, ident string }

// declaration is what a program can use of a name. A type's includes its fields and methods.
type declaration struct {
	lines    []string
	mentions []name
}

// isHidden reports whether a folder is no part of the API. Go would keep the commands out of an internal
// folder of service or engine, so those that they use cannot be named so.
func isHidden(dir string) bool {
	parts := strings.Split(dir, "/")
	return slices.Contains(parts, "internal") || parts[0] == "service" || dir == "engine/published"
}

// readSurface lists all that another module can reach, on any platform. That includes the hidden types
// that public declarations mention. It reads only syntax, since checking types would compile everything.
func readSurface(t *testing.T, root string) []string {
	all := map[name]*declaration{}
	err := filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if base := entry.Name(); entry.IsDir() && file != root && (base[0] == '.' || slices.Contains([]string{"testdata", "node_modules", "target", "build"}, base)) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return nil
		}
		syntax, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
		if dir, _ := filepath.Rel(root, filepath.Dir(file)); err == nil && syntax.Name.Name != "main" {
			source{syntax, dir, all}.read()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	var visit func(name)
	visit = func(n name) {
		if d := all[n]; d != nil {
			delete(all, n)
			lines = append(lines, d.lines...)
			for _, other := range d.mentions {
				visit(other)
			}
		}
	}
	for _, n := range slices.Collect(maps.Keys(all)) {
		if ast.IsExported(n.ident) && !isHidden(n.dir) {
			visit(n)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

type source struct {
	*ast.File
	dir string
	all map[name]*declaration
}

func (s source) read() {
	for _, decl := range s.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			s.function(decl)
		case *ast.GenDecl:
			var kind ast.Expr // A constant with no value has the type of the one before.
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					s.typeSpec(spec)
				case *ast.ValueSpec:
					if spec.Type != nil || spec.Values != nil {
						kind = spec.Type
					}
					for _, ident := range spec.Names {
						if ident.IsExported() {
							s.add(ident.Name, ident.Name+" "+decl.Tok.String(), kind)
						}
					}
				}
			}
		}
	}
}

func (s source) function(decl *ast.FuncDecl) {
	if !decl.Name.IsExported() {
		return
	}
	if decl.Recv == nil {
		s.add(decl.Name.Name, decl.Name.Name+typeParams(decl.Type.TypeParams), decl.Type)
		return
	}
	receiver := types.ExprString(decl.Recv.List[0].Type)
	owner, _, _ := strings.Cut(strings.TrimPrefix(receiver, "*"), "[")
	s.add(owner, owner+"."+decl.Name.Name+" ("+receiver+")", decl.Type)
}

func (s source) typeSpec(spec *ast.TypeSpec) {
	owner := spec.Name.Name
	head := owner + typeParams(spec.TypeParams) + " type"
	if spec.Assign.IsValid() {
		head += " ="
	}
	// A struct may gain fields, so each has a line. An interface may not gain methods, so it is one line.
	fields, isStruct := spec.Type.(*ast.StructType)
	if !isStruct {
		s.add(owner, head, spec.Type)
		return
	}
	s.add(owner, head+" struct", nil)
	for _, field := range fields.Fields.List {
		if field.Names == nil {
			s.add(owner, owner+" embeds", field.Type)
		}
		for _, ident := range field.Names {
			if ident.IsExported() {
				s.add(owner, owner+"."+ident.Name, field.Type)
			}
		}
	}
}

func (s source) add(owner, line string, kind ast.Expr) {
	key := name{s.dir, owner}
	if s.all[key] == nil {
		s.all[key] = &declaration{}
	}
	d := s.all[key]
	if kind != nil {
		ast.Inspect(kind, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncType:
				dropNames(node.Params)
				dropNames(node.Results)
			case *ast.SelectorExpr:
				d.mentions = append(d.mentions, name{s.imported(types.ExprString(node.X)), node.Sel.Name})
				return false
			case *ast.Ident:
				d.mentions = append(d.mentions, name{s.dir, node.Name})
			}
			return true
		})
		line += " " + types.ExprString(kind)
	}
	d.lines = append(d.lines, s.dir+": "+line)
}

func (s source) imported(as string) string {
	for _, spec := range s.Imports {
		if full := strings.Trim(spec.Path.Value, `"`); spec.Name.String() == as || (spec.Name == nil && path.Base(full) == as) {
			return strings.TrimPrefix(full, module)
		}
	}
	return ""
}

// dropNames lets a parameter be renamed, which no caller sees.
func dropNames(list *ast.FieldList) {
	if list == nil {
		return
	}
	var fields []*ast.Field
	for _, field := range list.List {
		for range max(1, len(field.Names)) {
			fields = append(fields, &ast.Field{Type: field.Type})
		}
	}
	list.List = fields
}

func typeParams(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "[" + strings.TrimSuffix(strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: list}), "func("), ")") + "]"
}
