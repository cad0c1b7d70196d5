// Package steps is what a leader decides about one message or at one moment: a state goes in, and a
// command to propose or an answer comes out. It has no clock, I/O or goroutine. The services and the
// duties carry these decisions out in a replica, and chaos/sim does in a simulation. It is not API.
package steps
