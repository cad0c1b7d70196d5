//go:build system

package sharing_test

import (
	"context"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/am"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// An onlooker is a master that asks for nothing, and so has no event to handle.
type onlooker struct{ am.Handler }

func TestAMasterIsToldWhatItsQueueWouldStillGrant(t *testing.T) {
	t.Parallel()
	c := start(t, small, 40)
	c.apply("queues.yaml", ownProdAndDev)
	c.run(1, "--queue", "science", "--am-memory", "1g", "--memory", "9g").AwaitStarts(1)

	id := rig.Must(c.Admin.Submit(t.Context(), &pb.Submission{Queue: "eng", Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}}))
	env := map[string]string{}
	for _, variable := range rig.Must(c.Admin.MasterEnv(t.Context(), id)) {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	config := am.Config{Replicas: strings.Split(env[pb.EnvRMAddresses], ","), CACert: []byte(env[pb.EnvCACert]), Token: env[pb.EnvMasterToken]}
	links, ended := make(chan *am.Link, 1), make(chan error, 1)
	go func() {
		ended <- am.Run(t.Context(), config, func(app *am.App) (am.Handler, error) {
			app.Go(func(_ context.Context, link *am.Link) { links <- link })
			return onlooker{}, nil
		})
	}()
	select {
	case link := <-links:
		rig.Eventually(t, "it is told of the 20 GiB that dev's maximum leaves", func() bool {
			room, _ := link.Headroom()
			return room.MemoryMiB == 20<<10
		})
	case err := <-ended:
		t.Fatal(err)
	}
	c.finish()
}
