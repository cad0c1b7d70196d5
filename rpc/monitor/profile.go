package monitor

import (
	"bytes"
	"context"
	"io"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// ProfileKinds are the profiles that a daemon gives.
var ProfileKinds = []string{"cpu", "heap", "allocs", "goroutine"}

const (
	longestProfile = 5 * time.Minute
	chunkBytes     = 256 << 10
)

// Profile profiles this process, and sends the result in parts.
func Profile(ctx context.Context, request *pb.ProfileRequest, send func([]byte) error) (err error) {
	var profile bytes.Buffer
	switch kind := request.GetKind(); {
	case kind == "cpu":
		err = profileCPU(ctx, &profile, request.GetDuration().AsDuration())
	case slices.Contains(ProfileKinds, kind):
		err = pprof.Lookup(kind).WriteTo(&profile, 0)
	default:
		err = status.Errorf(codes.InvalidArgument, "%.40q is no kind of profile: choose %s", kind, strings.Join(ProfileKinds, ", "))
	}
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(profile.Bytes(), chunkBytes) {
		if err := send(chunk); err != nil {
			return err
		}
	}
	return nil
}

func profileCPU(ctx context.Context, w io.Writer, d time.Duration) error {
	if d <= 0 || d > longestProfile {
		return status.Errorf(codes.InvalidArgument, "the duration is %s, and must be positive and at most %s", d, longestProfile)
	}
	if pprof.StartCPUProfile(w) != nil {
		return status.Error(codes.FailedPrecondition, "another CPU profile of this daemon is being taken: try again when it is done")
	}
	defer pprof.StopCPUProfile()
	return status.FromContextError(wait.Sleep(ctx, d)).Err()
}
