package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"
)

var (
	errChanged = errors.New("it changed while it was being packed")
	errForeign = errors.New("it belongs to another account, which does not let everyone read it")
)

// Pack writes a tar of what matches any of the globs (see CheckGlob) below dir, in name order, and
// returns how many files and links it holds. A folder that matches is taken whole. It is no error
// if nothing matches.
//
// Symbolic links are stored as links and never followed, not even on the way to a match, so a
// privileged caller can pack another user's folder. There it is an error to match what that user
// neither owns nor could read, such as a hard link to a secret. FIFOs, sockets and devices are left out.
// Unpack accepts the result under the same limits. After an error, discard what was written.
func Pack(w io.Writer, dir string, globs []string, limits Limits) (count int, err error) {
	m, err := newMatcher(globs)
	if err != nil {
		return 0, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()

	top, err := root.Stat(".")
	if err != nil {
		return 0, err
	}
	p := &packer{out: tar.NewWriter(w), owner: ownerOf(top), limits: limits.withDefaults()}
	if err := p.walk(root, "", m); err != nil {
		return 0, err
	}
	return p.files, p.out.Close()
}

type packer struct {
	out     *tar.Writer
	owner   int // Of the top folder.
	limits  Limits
	above   []*tar.Header // Folders on the way here, which are written only if something in them is.
	files   int
	entries int
	bytes   int64
}

// walk packs what matches in one folder. Each folder has its own root and each name one part, so
// there is no path in which a link could be swapped for a folder that was already checked.
func (p *packer) walk(folder *os.Root, dir string, m matcher) error {
	names, err := list(folder)
	if err != nil {
		return cannotPack(dir, err)
	}
	for _, base := range names {
		next := m.enter(base)
		if next.hopeless() {
			continue
		}
		name := path.Join(dir, base)
		info, err := folder.Lstat(base)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err == nil && info.IsDir():
			if err := p.descend(folder, name, info, next); err != nil {
				return err
			}
		case err == nil && next.whole:
			err = p.leaf(folder, name, info)
		}
		if err != nil {
			return cannotPack(name, err)
		}
	}
	return nil
}

func (p *packer) descend(parent *os.Root, name string, info fs.FileInfo, m matcher) error {
	if _, err := splitName(name); err != nil {
		return cannotPack(name, err)
	}
	// With "/." the open fails at once, and does not block, if the folder has just become a FIFO.
	folder, err := parent.OpenRoot(info.Name() + "/.")
	if err != nil {
		return cannotPack(name, err)
	}
	defer folder.Close()
	if opened, err := folder.Stat("."); err != nil {
		return cannotPack(name, err)
	} else if !os.SameFile(info, opened) {
		return cannotPack(name, errChanged)
	} else if p.foreign(opened, 0o005) {
		if !m.whole {
			return nil // The user's own search would find no match there either.
		}
		return cannotPack(name, errForeign)
	}

	h := header(tar.TypeDir, name+"/", info)
	if !m.whole {
		p.above = append(p.above, h)
		defer func() { p.above = p.above[:max(len(p.above)-1, 0)] }()
	} else if err := p.add(h); err != nil {
		return cannotPack(name, err)
	}
	return p.walk(folder, name, m)
}

func (p *packer) leaf(folder *os.Root, name string, info fs.FileInfo) error {
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := folder.Readlink(info.Name())
		if err != nil {
			return err
		}
		h := header(tar.TypeSymlink, name, info)
		h.Linkname = target
		p.files++
		return p.add(h)
	case 0:
		p.files++
		return p.file(folder, name, info)
	default:
		return nil
	}
}

func (p *packer) file(folder *os.Root, name string, info fs.FileInfo) error {
	// The name may have become a FIFO or a link since it was looked at.
	f, err := folder.OpenFile(info.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	opened, err := f.Stat()
	if err != nil {
		return err
	}
	if !os.SameFile(info, opened) || !opened.Mode().IsRegular() {
		return errChanged
	}
	if p.foreign(opened, 0o004) {
		return errForeign
	}
	h := header(tar.TypeReg, name, opened)
	h.Size = opened.Size()
	if err := p.add(h); err != nil {
		return err
	}
	if _, err = io.CopyN(p.out, f, h.Size); errors.Is(err, io.EOF) {
		return errChanged
	}
	return err
}

// foreign reports whether reading something would lend this process's privileges to the folder's owner.
func (p *packer) foreign(info fs.FileInfo, needed fs.FileMode) bool {
	return p.owner != os.Geteuid() && p.owner != ownerOf(info) && info.Mode()&needed != needed
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// add writes a header, after those of the folders above it that are still missing.
func (p *packer) add(h *tar.Header) error {
	if _, err := splitName(h.Name); err != nil {
		return err
	}
	if p.entries += len(p.above) + 1; p.entries > p.limits.MaxEntries {
		return p.limits.tooManyEntries()
	}
	if h.Size > p.limits.MaxBytes-p.bytes {
		return p.limits.tooManyBytes()
	}
	p.bytes += h.Size
	for _, folder := range p.above {
		if err := p.out.WriteHeader(folder); err != nil {
			return err
		}
	}
	p.above = nil
	return p.out.WriteHeader(h)
}

// header leaves out the owner, who means nothing on the machine that unpacks.
func header(typeflag byte, name string, info fs.FileInfo) *tar.Header {
	return &tar.Header{Typeflag: typeflag, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
}

func list(folder *os.Root) ([]string, error) {
	f, err := folder.Open(".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

func cannotPack(name string, err error) error {
	return fmt.Errorf("pack %.200q: %w", path.Clean(name), err)
}
