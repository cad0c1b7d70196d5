package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
)

// These are set by the linker: -X github.com/plyard/plyard/cmd/internal/cli.version=v1.2.3.
var version, commit string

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

// builtFrom returns the commit of this binary, which is empty if it was built outside a checkout.
func builtFrom() string {
	if info, ok := debug.ReadBuildInfo(); ok && commit == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return commit
}

type versionView struct {
	Version   string `json:"version"`
	Commit    string `json:"commit"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

func (v versionView) text(page *render.Page) {
	details := v.GoVersion + ", " + v.Platform
	if v.Commit != "" {
		details = "commit " + v.Commit + ", " + details
	}
	page.Line("plyard " + v.Version + " (" + details + ")")
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the release of this program, and the commit that it was built from",
		Example: "  plyard version -o json",
		Args:    takes(),
	}
	out := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return out.print(cmd, versionView{Version(), builtFrom(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH})
	}
	return cmd
}
