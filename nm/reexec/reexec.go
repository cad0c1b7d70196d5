// Package reexec makes the program that imports it a shim, if it was started as "PROGRAM shim ...".
// It is not API.
//
// Each container has one. The shim therefore takes over while packages are still being initialised, and
// spares the time and the memory of those that come after its own imports, such as gRPC.
package reexec

import (
	"os"

	"github.com/plyard/plyard/nm/internal/shim"
)

// ShimCommand is the first argument of a shim.
const ShimCommand = "shim"

func init() {
	if len(os.Args) > 1 && os.Args[1] == ShimCommand {
		os.Exit(shim.Main(os.Args[2:]))
	}
}
