package datadir

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// Exceeds reports whether the working and temporary folders take more than this much of the disk, as
// du counts: no link is followed, a hole is free, and a file with several names counts once. What the
// container changes meanwhile, or has closed to a NodeManager that is not root, is passed over.
func (f Folder) Exceeds(bytes int64) bool {
	const blockBytes = 512
	counted := map[uint64]bool{}
	for _, root := range []string{f.Work(), f.Temp()} {
		_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil
			}
			if info, err := entry.Info(); err == nil {
				if stat := info.Sys().(*syscall.Stat_t); !counted[stat.Ino] {
					bytes -= stat.Blocks * blockBytes
					if stat.Nlink > 1 && !entry.IsDir() {
						counted[stat.Ino] = true
					}
				}
			}
			if bytes < 0 {
				return fs.SkipAll
			}
			return nil
		})
	}
	return bytes < 0
}
