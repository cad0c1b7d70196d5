package logfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// punchHole frees the file's first length bytes. x/sys has no fpunchhole_t, but fstore_t begins
// with the same layout: two 32-bit words, an offset and a length.
func punchHole(f *os.File, length int64) error {
	return unix.FcntlFstore(f.Fd(), unix.F_PUNCHHOLE, &unix.Fstore_t{Length: length})
}
