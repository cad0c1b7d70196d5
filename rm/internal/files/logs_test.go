package files

import "testing"

func TestAProblemConcernsOnlyTheLogsThatItNames(t *testing.T) {
	for problem, want := range map[string][2]bool{
		"":                                  {false, false},
		"outputs: refused":                  {false, false},
		"stdout: refused: no room":          {true, false},
		"stderr: refused; outputs: refused": {false, true},
		"stdout: refused; stderr: refused":  {true, true},
		"its results were no longer stored": {true, true},
	} {
		if got := [2]bool{concerns(problem, "stdout"), concerns(problem, "stderr")}; got != want {
			t.Errorf("%q concerns stdout and stderr: %v, want %v", problem, got, want)
		}
	}
}
