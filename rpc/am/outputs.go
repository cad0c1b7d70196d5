package am

import (
	"context"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/internal/outputs"
)

// FetchOutputs unpacks what one of the application's ended containers has left into a folder of the
// master's own. digest is that of its Results.Outputs. Tasks get outputs through Command.Handovers.
func (k *Link) FetchOutputs(ctx context.Context, id ids.Container, digest ids.Digest, dir string) error {
	if err := outputs.Fetch(ctx, k.loop.leader, id, digest, "", dir); err != nil {
		return k.failed("fetch the outputs of "+string(id), err)
	}
	return nil
}
