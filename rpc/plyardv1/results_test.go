package plyardv1

import "testing"

func TestAProblemConcernsOnlyThePartsThatItNames(t *testing.T) {
	for problem, want := range map[string][3]bool{
		"":                                  {false, false, false},
		"outputs: refused":                  {false, false, true},
		"stdout: refused: no room":          {true, false, false},
		"stderr: refused; outputs: refused": {false, true, true},
		"stdout: refused; stderr: refused":  {true, true, false},
		"its results were no longer stored": {true, true, true},
	} {
		r := &Results{Problem: problem}
		if got := [3]bool{r.Lacks(PartStdout), r.Lacks(PartStderr), r.Lacks(PartOutputs)}; got != want {
			t.Errorf("with %q, stdout, stderr and outputs are lacking: %v, want %v", problem, got, want)
		}
		if r.Stdout = (&StoredFile{}); r.Lacks(PartStdout) {
			t.Errorf("with %q, a part that is there is lacking", problem)
		}
	}
}
