package bench

import (
	"errors"
	"os/exec"
)

// A network is a namespace, which only Linux has.
type network struct{}

func newNetwork() (*network, error) { return nil, errors.ErrUnsupported }

func (*network) start(*exec.Cmd) error { return errors.ErrUnsupported }

func (*network) close() {}
