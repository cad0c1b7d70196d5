package limits

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var (
	manualRow = regexp.MustCompile("(?m)\\| ([0-9,]+) ?([KMG]iB)? \\| `(\\w+)` \\|$")
	unitShift = map[string]int{"KiB": 10, "MiB": 20, "GiB": 30}
)

func TestTheManualHasEveryLimitWithItsValue(t *testing.T) {
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string]int64{}
	for _, row := range manualRow.FindAllStringSubmatch(string(page), -1) {
		n, _ := strconv.ParseInt(strings.ReplaceAll(row[1], ",", ""), 10, 64)
		listed[row[3]] = n << unitShift[row[2]]
	}

	files := token.NewFileSet()
	source, err := parser.ParseFile(files, "limits.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	// The constants need no imports, so the errors about those do not matter.
	pkg, _ := (&types.Config{Error: func(error) {}}).Check("limits", files, []*ast.File{source}, nil)
	for _, name := range pkg.Scope().Names() {
		if limit, ok := pkg.Scope().Lookup(name).(*types.Const); ok {
			if value, _ := constant.Int64Val(limit.Val()); listed[name] != value {
				t.Errorf("the manual gives %s as %d, and it is %d", name, listed[name], value)
			}
			delete(listed, name)
		}
	}
	if len(listed) > 0 {
		t.Errorf("the manual lists limits that do not exist: %v", listed)
	}
}
