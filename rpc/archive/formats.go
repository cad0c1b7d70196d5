package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"syscall"
	"time"
)

type kind uint8

const (
	kindSpecial kind = iota // A device, FIFO or socket.
	kindFile
	kindFolder
	kindSymlink
	kindHardLink
)

// An entry is one member of an archive of any format, as the archive states it.
type entry struct {
	name     string
	kind     kind
	perm     fs.FileMode
	modified time.Time
	target   string    // Of a link.
	body     io.Reader // Of a file.
}

// Headers take time and memory though they unpack to nothing, so they have allowances too.
const (
	headerSlackBytes       = 4 << 20
	tarHeaderBytesPerEntry = 16 << 10
	zipIndexBytesPerEntry  = 512
)

var errFormat = fmt.Errorf("%w: it is not a zip, jar, tar or tar.gz file; pack it again as one of these", ErrInvalid)

// readEntries calls visit with each entry of the file, in order.
func readEntries(ctx context.Context, file string, limits Limits, visit func(entry) error) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	in := bufio.NewReaderSize(f, 64<<10)
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch {
	case startsTar(head):
		return readTar(ctx, in, limits, visit)
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		gz, err := gzip.NewReader(in)
		if err != nil {
			return damaged("at its start", err)
		}
		in = bufio.NewReader(gz)
		if head, err = in.Peek(512); err != nil && !errors.Is(err, io.EOF) {
			return damaged("at its start", err)
		}
		if !startsTar(head) {
			return errFormat
		}
		return readTar(ctx, in, limits, visit)
	default: // A zip is known by its end: an executable jar begins with a shell script.
		return readZip(f, info.Size(), limits, visit)
	}
}

// startsTar reports whether block is a tar header with a right checksum, or an empty tar's end.
func startsTar(block []byte) bool {
	_, err := tar.NewReader(bytes.NewReader(block)).Next()
	return len(block) == 512 && !errors.Is(err, tar.ErrHeader)
}

func readTar(ctx context.Context, r io.Reader, limits Limits, visit func(entry) error) error {
	left := min(limits.MaxBytes, math.MaxInt64/2) + headerAllowance(limits, tarHeaderBytesPerEntry)
	stream := &meter{ctx: ctx, r: r, left: &left, over: limits.tooManyBytes()}
	tr := tar.NewReader(stream)
	last := "" // The name of the last entry read.
	for {
		h, err := tr.Next()
		switch {
		case errors.Is(err, io.EOF):
			// gzip's checksum comes after tar's end. Padding after gzip's own end does no harm.
			if _, err := io.Copy(io.Discard, stream); err != nil && !errors.Is(err, gzip.ErrHeader) {
				return damaged("at its end", err)
			}
			return nil
		case err != nil && last == "" && h == nil:
			return damaged("at its start", err)
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // The tree judges names.
			return damaged(fmt.Sprintf("after entry %.200q", last), err)
		}
		last = h.Name
		if h.Typeflag == tar.TypeXGlobalHeader { // git archive records its commit in one.
			continue
		}
		e := entry{name: h.Name, kind: tarKinds[h.Typeflag], perm: h.FileInfo().Mode().Perm(), modified: h.ModTime, target: h.Linkname, body: tr}
		if err := visit(e); err != nil {
			return err
		}
	}
}

var tarKinds = map[byte]kind{
	tar.TypeReg:       kindFile,
	tar.TypeCont:      kindFile,
	tar.TypeGNUSparse: kindFile,
	tar.TypeDir:       kindFolder,
	tar.TypeSymlink:   kindSymlink,
	tar.TypeLink:      kindHardLink,
}

func readZip(f io.ReaderAt, size int64, limits Limits, visit func(entry) error) error {
	index := &indexMeter{r: f, left: headerAllowance(limits, zipIndexBytesPerEntry), over: limits.tooManyEntries()}
	zr, err := zip.NewReader(index, size)
	if errors.Is(err, zip.ErrFormat) {
		magic := make([]byte, 2)
		if _, err := f.ReadAt(magic, 0); err != nil || string(magic) != "PK" {
			return errFormat
		}
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // The tree judges names.
		return damaged("in its index", err)
	}
	index.left = math.MaxInt64
	for _, member := range zr.File {
		if err := visitZipMember(member, visit); err != nil {
			return err
		}
	}
	return nil
}

func visitZipMember(f *zip.File, visit func(entry) error) error {
	const madeOnUnix, madeOnMac, encrypted = 3, 19, 1
	if f.Flags&encrypted != 0 {
		return invalid(f.Name, errors.New("it is encrypted; pack it without a password"))
	}
	body, err := f.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return invalid(f.Name, fmt.Errorf("it is compressed with method %d; pack it with deflate, the usual one", f.Method))
	} else if err != nil {
		return damaged(fmt.Sprintf("in entry %.200q", f.Name), err)
	}
	defer body.Close()

	e := entry{name: f.Name, perm: f.Mode().Perm(), modified: f.Modified, body: body}
	system := f.CreatorVersion >> 8
	unix := system == madeOnUnix || system == madeOnMac
	if !unix {
		e.name = strings.ReplaceAll(e.name, `\`, "/") // PowerShell writes Windows' separator.
	}
	usualPerm := fs.FileMode(0o644)
	switch {
	case f.Mode().IsDir() || strings.HasSuffix(e.name, "/"):
		e.kind, usualPerm = kindFolder, 0o755
	case f.Mode().IsRegular():
		e.kind = kindFile
	case f.Mode().Type() == fs.ModeSymlink:
		target, err := io.ReadAll(io.LimitReader(body, maxPathBytes+1))
		if err != nil {
			return damaged(fmt.Sprintf("in entry %.200q", f.Name), err)
		}
		e.kind, e.target = kindSymlink, string(target)
	}
	if !unix || f.ExternalAttrs>>16 == 0 { // Jars and zips from Windows record no permissions.
		e.perm = usualPerm
	}
	return visit(e)
}

func headerAllowance(limits Limits, bytesPerEntry int64) int64 {
	return headerSlackBytes + min(int64(limits.MaxEntries), math.MaxInt32)*bytesPerEntry
}

// damaged blames the archive for a failure to decode it, unless the disk or the caller caused it.
func damaged(where string, err error) error {
	var errno syscall.Errno
	diskFailed := errors.As(err, &errno) && errno != syscall.EINVAL // EINVAL is a wild offset in a zip.
	switch {
	case diskFailed, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, ErrTooLarge):
		return fmt.Errorf("%w: %s: %w", ErrInvalid, where, err)
	default:
		return fmt.Errorf("%w: it is cut off or damaged %s (%w); pack it again", ErrInvalid, where, err)
	}
}
