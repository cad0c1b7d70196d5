package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
)

func TestMissingFilesAreFetchedSideBySideAndOneFailureHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds, roundTrip = 10, time.Second
		digests := []ids.Digest{"held"}
		for i := range rounds * fetchesAtOnce {
			digests = append(digests, ids.Digest(fmt.Sprint(i)))
		}
		failures := map[ids.Digest]error{"0": status.Error(codes.NotFound, "cut off"), "20": errors.New("no room")}
		var fetched atomic.Int32
		began := time.Now()
		err := fetchEach(t.Context(), slices.Values(digests), func(d ids.Digest) bool { return d == "held" }, func(_ context.Context, d ids.Digest) error {
			time.Sleep(roundTrip)
			fetched.Add(1)
			return failures[d]
		})
		if took := time.Since(began); !errors.Is(err, failures["20"]) || fetched.Load() != rounds*fetchesAtOnce || took != rounds*roundTrip {
			t.Errorf("%d fetches took %s of virtual time, and gave %v", fetched.Load(), took, err)
		}
	})
}
