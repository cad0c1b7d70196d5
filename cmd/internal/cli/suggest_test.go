package cli

import (
	"strings"
	"testing"

	"github.com/plyard/plyard/nm"
)

func TestTheNearestSettingIsFound(t *testing.T) {
	config := nm.Defaults()
	flags := nmSettings(&config).FlagSet
	for typed, want := range map[string]string{
		"memroy": "memory", "mem": "memory", "cores": "vcores", "jion": "join", "DataDri": "data-dir", "health_scripts": "health-script",
		"run-as-submiter": "run-as-submitter", "frobnicate": "", "x": "", "": "", strings.Repeat("memory", 1000): "",
	} {
		if got := nearestFlag(flags, typed); got != want {
			t.Errorf("the setting nearest to %.40q is %q, want %q", typed, got, want)
		}
	}
}
