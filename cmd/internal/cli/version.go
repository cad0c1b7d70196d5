package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
)

// version is set by the linker: -X github.com/plyard/plyard/cmd/internal/cli.version=v1.2.3.
var version string

// Version returns the release of this binary.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

type versionView struct {
	Version   string `json:"version"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

func (v versionView) text(page *render.Page) {
	page.Line("plyard " + v.Version + " (" + v.GoVersion + ", " + v.Platform + ")")
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the release of this program",
		Example: "  plyard version -o json",
		Args:    takes(),
	}
	out := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return out.print(cmd, versionView{Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH})
	}
	return cmd
}
