// Package reexec makes the program that imports it a shim, if it was started as "PROGRAM shim ...".
// It is not API.
//
// Each container starts the program twice in that way. The shim therefore takes over while packages
// are still being initialised, and spares the time and the memory of those that it does not use, such
// as gRPC. That holds only for as long as this package imports next to nothing.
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
