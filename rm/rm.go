// Package rm is the ResourceManager.
package rm

import "context"

// Run serves as a replica until ctx ends.
func Run(ctx context.Context, config Config) error { return ctx.Err() }
