package shim

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// lineFD is where a shim has its end of the socket that joins it to the NodeManager that started it.
// Kits go one way and words the other. A word only spares the NodeManager a look at the records.
const lineFD = 3

// A word is what a shim says.
type word byte

const (
	begun word = 1 + iota // The start is over, one way or the other.
	free                  // The Exit is written and the lock let go, and the shim can take another kit.
)

// A kit is the open files with which a shim serves one container.
type kit struct {
	log  *os.File
	lock *os.File // Of the folder. It holds even while the kit is on its way.
	plan *os.File // It has no name, because the environment holds secrets.
	cue  *os.File // The shim waits until this pipe ends.
}

const filesInKit = 4

// newLine returns the NodeManager's end and the shim's.
func newLine() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock() // Or another shim could inherit them.
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, err := openLine(fds[0])
	if err != nil {
		return nil, nil, errors.Join(err, unix.Close(fds[1]))
	}
	return ours, os.NewFile(uintptr(fds[1]), "line"), nil
}

// openLine closes fd.
func openLine(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "line")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

func (k kit) send(line *net.UnixConn) error {
	_, _, err := line.WriteMsgUnix([]byte{0}, unix.UnixRights(int(k.log.Fd()), int(k.lock.Fd()), int(k.plan.Fd()), int(k.cue.Fd())), nil)
	return err
}

// receiveKit returns io.EOF if the NodeManager has hung up.
func receiveKit(line *net.UnixConn) (kit, error) {
	control := make([]byte, unix.CmsgSpace(filesInKit*4))
	n, controlBytes, _, _, err := line.ReadMsgUnix(make([]byte, 1), control)
	if n <= 0 {
		return kit{}, io.EOF // Or a reset, if a word was left unread.
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]); len(messages) == 1 {
		fds, err = unix.ParseUnixRights(&messages[0])
	}
	if err != nil || len(fds) != filesInKit {
		return kit{}, errors.Join(fmt.Errorf("it got %d of its %d files", len(fds), filesInKit), err)
	}
	file := func(i int, name string) *os.File { return os.NewFile(uintptr(fds[i]), name) }
	return kit{file(0, "log"), file(1, "lock"), file(2, "plan"), file(3, "cue")}, nil
}

func (w word) say(line *net.UnixConn) {
	_, _ = line.Write([]byte{byte(w)}) // The NodeManager may be gone.
}
