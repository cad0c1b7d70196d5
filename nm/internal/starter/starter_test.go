package starter_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTheStarterComesBeforeThePackagesThatAreDearToInitialise(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, late := range []string{"log/slog", "math/rand/v2", "net", "os/exec", "path/filepath", "regexp"} {
		if slices.Contains(strings.Fields(string(imports)), late) {
			t.Errorf("it imports %s, so every task would wait for the program's protocols to be initialised", late)
		}
	}
}
