package files

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

const (
	// roomForKey is the metadata by which a leader asks only whether a disk has room for so many bytes.
	roomForKey = "plyard-room-for"
	// refusalShownFor outlasts a node's pause between two offers of a result.
	refusalShownFor = 15 * time.Second
)

type refusal struct {
	digest  ids.Digest
	at      time.Time
	warning string
}

// Warnings returns what is wrong with this replica's part of the store, for a call about its status.
func (s *Store) Warnings(ctx context.Context) []string {
	var size int64
	var warnings []string
	if asked := metadata.ValueFromIncomingContext(ctx, roomForKey); len(asked) > 0 {
		size, _ = strconv.ParseInt(asked[0], 10, 64) // Only replicas ask, and any size is harmless.
	} else {
		if why := s.unreachable.Load(); why != nil {
			warnings = append(warnings, "it cannot use the file store: "+*why)
		}
		if why := s.behind.Load(); why != nil {
			warnings = append(warnings, "it cannot bring its files up to date: "+*why)
		}
		if r := s.refused.Load(); r != nil && time.Since(r.at) < refusalShownFor {
			warnings = append(warnings, r.warning)
		}
	}
	if shortage := s.shortage(size); shortage != "" {
		warnings = slices.Insert(warnings, 0, shortage)
	}
	return warnings
}

// Failing reports whether there is a shared store, and it failed its last check.
func (s *Store) Failing() bool { return s.unreachable.Load() != nil }

// noteUpload remembers a node's upload that found no room, since no user is there to be told.
func (s *Store) noteUpload(by auth.Identity, digest ids.Digest, err error) {
	if by.Role == auth.RoleNM && lacksRoom(err) {
		s.refused.Store(&refusal{digest, time.Now(), fmt.Sprintf("a log or outputs from %s cannot be stored: %s", by.Name, status.Convert(err).Message())})
	} else if last := s.refused.Load(); err == nil && last != nil && last.digest == digest {
		s.refused.CompareAndSwap(last, nil)
	}
}
