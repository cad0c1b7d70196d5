// Package nm is the NodeManager. It is not API.
package nm

import (
	"context"
	"errors"
)

// Run serves as a NodeManager until ctx ends. Its containers run on, for the next Run to adopt.
func Run(context.Context, Config) error { return errors.ErrUnsupported }

// ShimMain is the whole life of "plyard shim ...". It takes the arguments after "shim", and returns the exit status.
func ShimMain([]string) int { return 1 }

// Purge ends every container of the stopped NodeManager in dataDir, and removes their cgroups.
func Purge(string) error { return errors.ErrUnsupported }
