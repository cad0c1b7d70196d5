package client

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/durable"
)

// rememberingReplicas adds the addresses that a cluster last gave to those of its configuration, and
// keeps them up to date. They are only hints, which TLS checks, so failing to read or write them is
// no error.
func rememberingReplicas(config *Config) Option {
	return func(o *options) {
		dir, err := os.UserCacheDir()
		if err != nil {
			return
		}
		path := filepath.Join(dir, "plyard", fmt.Sprintf("replicas-%.8x", sha256.Sum256([]byte(config.CA))))
		remembered, _ := os.ReadFile(path)
		o.leader.Addresses = slices.Concat(config.Replicas, strings.Fields(string(remembered)))
		o.leader.OnReplicas = func(addresses []string) {
			text := []byte(strings.Join(addresses, "\n") + "\n")
			unlisted := slices.ContainsFunc(addresses, func(address string) bool { return !slices.Contains(config.Replicas, address) })
			if (unlisted || len(remembered) > 0) && !slices.Equal(text, remembered) && os.MkdirAll(filepath.Dir(path), 0o700) == nil && durable.WriteFile(path, text, 0o600) == nil {
				remembered = text
			}
		}
	}
}
