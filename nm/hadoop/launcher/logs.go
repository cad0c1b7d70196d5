package launcher

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const followEvery = 250 * time.Millisecond

// follow copies what a task writes to files in its log folder, as Flink does, to the container's two
// logs. The function that it returns copies the rest, and stops.
func follow(folder string, stdout, stderr io.Writer) (finish func()) {
	f := follower{folder: folder, stdout: stdout, stderr: stderr}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(followEvery):
				f.copyNews()
			case <-stop:
				f.copyNews()
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

type follower struct {
	folder         string
	stdout, stderr io.Writer
	known          []copied
}

// copied is how much of a file has been copied. A file is known by its inode, since logs get rotated.
type copied struct {
	file  os.FileInfo
	bytes int64
}

func (f *follower) copyNews() {
	entries, _ := os.ReadDir(f.folder) // The folder is the task's, to delete if it likes.
	var known []copied
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			known = append(known, f.copyFile(info))
		}
	}
	f.known = known
}

func (f *follower) copyFile(info os.FileInfo) copied {
	progress := copied{file: info}
	for _, earlier := range f.known {
		if os.SameFile(earlier.file, info) && earlier.bytes <= info.Size() {
			progress.bytes = earlier.bytes
		}
	}
	if progress.bytes == info.Size() {
		return progress
	}
	file, err := os.Open(filepath.Join(f.folder, info.Name()))
	if err != nil {
		return progress
	}
	defer file.Close()
	to := f.stderr
	if strings.HasSuffix(info.Name(), "stdout") || strings.HasSuffix(info.Name(), ".out") {
		to = f.stdout
	}
	n, _ := io.Copy(to, io.NewSectionReader(file, progress.bytes, info.Size()-progress.bytes))
	progress.bytes += n
	return progress
}
