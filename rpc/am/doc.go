// Package am runs an ApplicationMaster. It registers, sends heartbeats, follows the leader,
// acknowledges events and starts containers, so that a master only says what it wants and handles
// what happens.
//
// A master is a [Begin] function, which reads the checkpoint and returns a [Handler]. [Run] calls
// them one at a time, and each call is a turn. What a turn does to the [App] is committed together
// with the acknowledgement of its event, or not at all, and containers start only after that. If
// the process dies, its successor begins from the last committed turn and gets the events that
// follow it. So each event takes effect exactly once, provided that the handler keeps what it must
// remember in the checkpoint and acts on the world only through the App.
//
// A [Table] does the work that most masters need: it runs numbered tasks and retries them.
//
// All deciding happens in [Core], which has no clock, I/O or goroutine. Only a simulation needs it.
package am

import (
	"errors"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// ErrAttemptOver means that the cluster has ended this attempt: the application was killed, or
// another attempt has taken its place. The master should exit and touch nothing more.
var ErrAttemptOver = errors.New("this master's attempt is over")

// Begin builds a master's state from the application's checkpoint and containers, and is its first
// turn. It is called again, with a new App, if another process has committed under the same attempt.
// An error ends [Run], so the cluster counts a failed attempt.
type Begin func(app *App) (Handler, error)

// A Handler is a master's own logic. Its methods must not block: see [App.Go]. While one does there
// are no heartbeats, so the cluster soon replaces the master.
type Handler interface {
	// Handle takes the next event. The event's container is as it was when the event was sent, so
	// that of a GRANTED event may have ended already; its ENDED event still follows.
	Handle(event *plyardv1.Event)
	// Command returns what an assigned container runs. A successor repeats the start, so the answer
	// must be the same in every attempt. It must not change the App.
	Command(container Container) *plyardv1.Command
}
