package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

const module = "github.com/skidway/skidway/"

// layers ranks the top-level folders. One may import only from a lower layer.
var layers = map[string]int{
	"event": 1, "topologies": 1, "internal": 2, "component": 3, "journal": 4, "broker": 4, "filter": 5, "nodes": 6, "cli": 7,
	"cmd": 8, "examples": 8, "test": 8,
}

// eachSourceFile calls visit with each Go file that is no test, and its path in the repository.
func eachSourceFile(t *testing.T, visit func(name string, file *ast.File)) {
	testkit.Must(t, filepath.WalkDir(testkit.Root(), func(full string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(full, ".go") || strings.HasSuffix(full, "_test.go") || strings.Contains(full, "node_modules") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), full, nil, parser.ParseComments)
		if err == nil {
			visit(strings.TrimPrefix(full, testkit.Root()+"/"), file)
		}
		return err
	}))
}

// ownImports returns the paths, within the module, of what a file imports from it.
func ownImports(file *ast.File) (paths []string) {
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		if within, ok := strings.CutPrefix(imported, module); ok {
			paths = append(paths, within)
		}
	}
	return paths
}

func TestImportsBetweenTopLevelFoldersRunOneWay(t *testing.T) {
	top := func(name string) string { return strings.Split(name, "/")[0] }
	eachSourceFile(t, func(name string, file *ast.File) {
		if layers[top(name)] == 0 {
			t.Errorf("%s is in no layer", name)
		}
		for _, imported := range ownImports(file) {
			if top(imported) != top(name) && layers[top(imported)] >= layers[top(name)] {
				t.Errorf("%s imports %s, which is not below it", name, imported)
			}
		}
	})
}

func TestEveryPackageSaysWhatItDoes(t *testing.T) {
	described := map[string]bool{}
	eachSourceFile(t, func(name string, file *ast.File) {
		described[path.Dir(name)] = described[path.Dir(name)] || file.Doc != nil
	})
	for dir, ok := range described {
		if !ok {
			t.Errorf("%s has no package comment", dir)
		}
	}
}

func TestTheHeaderOfAnIfOrASwitchChangesNoVariable(t *testing.T) {
	eachSourceFile(t, func(name string, file *ast.File) {
		for node := range ast.Preorder(file) {
			var header ast.Stmt
			switch node := node.(type) {
			case *ast.IfStmt:
				header = node.Init
			case *ast.SwitchStmt:
				header = node.Init
			}
			if assignment, ok := header.(*ast.AssignStmt); header != nil && (!ok || assignment.Tok != token.DEFINE) {
				t.Errorf("%s has a side effect in a header, at byte %d", name, header.Pos())
			}
		}
	})
}

func TestNoExportedDeclarationNamesAnInternalType(t *testing.T) {
	isInternal := func(name string) bool { return strings.Contains("/"+name+"/", "/internal/") }
	eachSourceFile(t, func(name string, file *ast.File) {
		if isInternal(name) || file.Name.Name == "main" {
			return
		}
		internal := map[string]bool{}
		for _, imported := range ownImports(file) {
			internal[path.Base(imported)] = isInternal(imported)
		}
		ast.FileExports(file)
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				n.Body = nil
				return n.Recv == nil || ast.IsExported(receiverName(n.Recv.List[0].Type))
			case *ast.ValueSpec:
				n.Values = nil
			case *ast.SelectorExpr:
				if from, ok := n.X.(*ast.Ident); ok && internal[from.Name] {
					t.Errorf("%s exports something that names %s.%s", name, from.Name, n.Sel.Name)
				}
			}
			return true
		})
	})
}

func receiverName(receiver ast.Expr) (name string) {
	ast.Inspect(receiver, func(n ast.Node) bool {
		if ident, ok := n.(*ast.Ident); ok && name == "" {
			name = ident.Name
		}
		return true
	})
	return name
}
