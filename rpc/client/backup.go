package client

import (
	"context"
	"os"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// Backup fills a file with a backup of the cluster, which holds every change made before the call.
// One that a failover cuts short is begun afresh.
func (c *Client) Backup(ctx context.Context, file *os.File, request *plyardv1.SaveBackupRequest) error {
	var size int64
	err := receive(ctx, c,
		func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.AdminService_SaveBackupClient, error) {
			size = 0
			return plyardv1.NewAdminServiceClient(cc).SaveBackup(ctx, request)
		},
		func(reply *plyardv1.SaveBackupResponse) error {
			n, err := file.WriteAt(reply.GetData(), size)
			size += int64(n)
			return err
		})
	if err != nil {
		return err
	}
	return file.Truncate(size)
}
