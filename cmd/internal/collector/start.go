package collector

import (
	"os"
	"runtime/debug"
	"sync"
	"time"

	_ "github.com/plyard/plyard/nm/reexec" // A shim takes over first, and keeps Go's rule.
)

// Initialising the program's packages takes it to its first collection, which every job would wait for twice:
// in its client and in its master. So for a moment a process may gather three times as much.
const (
	startingPercent = 300
	startingTime    = time.Second
)

// Settle ends a process's start, after which Go's rule holds again. A daemon need not wait for that.
var Settle = func() {}

func init() {
	if os.Getenv("GOGC") == "" {
		Settle = start()
		time.AfterFunc(startingTime, Settle)
	}
}

// start returns how to end the start. That leaves alone a rule which a command has set for itself meanwhile.
func start() (settle func()) {
	usual := debug.SetGCPercent(startingPercent)
	return sync.OnceFunc(func() {
		if own := debug.SetGCPercent(usual); own != startingPercent {
			debug.SetGCPercent(own)
		}
	})
}
