//go:build system

package crashes_test

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/chaos/system/rig"
)

const repository = "../../.."

var reachCall = regexp.MustCompile(`crashpoint\.Reach\("?([^")]*)`)

func TestEveryCrashPointHasATest(t *testing.T) {
	here := slices.Concat(slices.Collect(maps.Keys(jobPoints)), stopPoints, resizePoints, failoverPoints, []crashpoint.Point{removalPoint})
	for _, group := range sharingPoints {
		here = append(here, group.points...)
	}
	inSource := pointsInSource(t)
	for _, point := range here {
		if inSource[point] == "" {
			t.Errorf("no code reaches %s", point)
		}
	}
	for point, folder := range inSource {
		if slices.Contains(here, point) {
			continue
		}
		// Shims and starters are tested through the runner beside them.
		if test := cmp.Or(testThatNames(point, folder), testThatNames(point, folder+"/../runner"), testThatNames(point, "../*")); test != "" {
			t.Logf("%s is left to %s", point, test)
		} else {
			t.Errorf("no test kills at %s: add it to a table of this package, or to a test in %s or in another package of system tests", point, folder)
		}
	}
}

// pointsInSource returns each point with the folder of the code that reaches it.
func pointsInSource(t *testing.T) map[crashpoint.Point]string {
	points := map[crashpoint.Point]string{}
	rig.OK(t, filepath.WalkDir(repository, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			for _, call := range reachCall.FindAllStringSubmatch(contentOf(path), -1) {
				points[crashpoint.Point(call[1])] = filepath.Dir(path)
			}
		}
		return err
	}))
	return points
}

// testThatNames returns a test in a folder that has the point in one of its strings, if there is one.
func testThatNames(point crashpoint.Point, folder string) string {
	for _, path := range rig.Must(filepath.Glob(filepath.Join(folder, "*_test.go"))) {
		for _, declared := range rig.Must(parser.ParseFile(token.NewFileSet(), path, nil, 0)).Decls {
			test, ok := declared.(*ast.FuncDecl)
			if !ok || !strings.HasPrefix(test.Name.Name, "Test") {
				continue
			}
			for node := range ast.Preorder(test) {
				if text, ok := node.(*ast.BasicLit); ok && slices.Contains(strings.Fields(strings.Trim(text.Value, `"`)), string(point)) {
					return test.Name.Name + " in " + path
				}
			}
		}
	}
	return ""
}
