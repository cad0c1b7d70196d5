package datadir

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAnswersOfFormat1AreRead(t *testing.T) {
	d, err := Open(format1(t))
	check(t, err)
	defer d.Close()
	got, err := d.Answers()
	check(t, err)
	want := map[string]Answer{"attribute-script": {Attributes: map[string]string{"jdk": "17"}}, "label": {Label: "gpu"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
