//go:build system

package tenants_test

import (
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestAMisspeltSettingIsNamedWithTheNearestKnownOne(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	plyard := func(args ...string) *rig.Command { return rig.Launch(t, dir, nil, rig.Binary, args...) }
	plyard("rm", "--user-rat=5").Exits(2, "unknown flag: --user-rat: did you mean --user-rate?")
	rig.Launch(t, dir, []string{"PLYARD_TOKNE=secret"}, rig.Binary, "nm").Exits(2, "unknown variable PLYARD_TOKNE: did you mean PLYARD_TOKEN?")
	rig.Launch(t, dir, []string{"PLYARD_COLOUR=blue"}, rig.Binary, "rm", "--data-dir=rm").Exits(1, "no settings\" names=PLYARD_COLOUR", "there are no credentials")
	plyard("app", "list", "--sinc", "1h").Exits(2, "did you mean --since?")
	plyard("nm", "--config", write(t, dir, "nm.yaml", "rack: /a\r\nmemroy: 1g\r\n", 0o600)).Exits(2, `nm.yaml: line 2: unknown setting "memroy": did you mean "memory"?`)
}
