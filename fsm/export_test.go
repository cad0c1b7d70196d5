package fsm

import "github.com/plyard/plyard/rpc/ids"

// These change a stored record in place, as only a bug would.

func SetQueue(a *App, queue ids.Queue)   { a.queue = queue }
func SetPriority(a *App, priority int32) { a.priority = priority }

func SetResize(c *Container, r Resize) { c.setResize(r) }
