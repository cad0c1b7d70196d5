// Package shallow keeps the stack of a stream that is open for days at the size that it began with.
//
// gRPC holds a goroutine for each open stream, and a leader has a stream for each node and each master. Go doubles
// a stack that is too small, and never halves this one again: gRPC's own frames take too much of it. So that
// goroutine only waits, and whatever goes deep, such as coding a message, is done on another.
package shallow

// Aside returns what work does, which runs on a stack of its own.
func Aside(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return <-done
}

// A Rest is the remainder of a handler's work. The handler returns it, which clears its callers' frames
// from under it, and [Handle] runs it.
type Rest func() error

func (Rest) Error() string { return "the handler has not finished" }

// Handle runs a handler aside, and here the [Rest] that it may return.
func Handle(handler func() error) error {
	err := Aside(handler)
	if rest, ok := err.(Rest); ok { //nolint:errorlint // A Rest is no failure, and nothing wraps it.
		return rest()
	}
	return err
}
