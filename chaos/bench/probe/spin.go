package probe

import (
	"crypto/sha256"
	"io"
	"os"
)

// SpinCommand is the argument that makes the program a spinner.
const SpinCommand = "bench-spin"

// Spin keeps one core busy, and returns when its input ends. The process must then exit.
func Spin() error {
	go func() {
		for sum := sha256.Sum256(nil); ; {
			sum = sha256.Sum256(sum[:])
		}
	}()
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
