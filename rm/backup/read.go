package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

// longestLine is more than a digest and a size take.
const longestLine = 128

// A Backup has been checked from its first byte to its last.
type Backup struct {
	Header
	State *fsm.State
	// Files are read from what the backup was read from, which must still be open.
	Files     map[ids.Digest]*io.SectionReader
	SizeBytes int64
}

// ReadFile is [Read] for an open file, which its errors name.
func ReadFile(file *os.File) (*Backup, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a Plyard backup, which is a regular file", file.Name())
	}
	b, err := Read(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return b, nil
}

// Read checks the checksum before it believes any of a backup.
func Read(r io.ReaderAt, size int64) (*Backup, error) {
	body := &sections{r: r, end: size - int64(len(fmt.Sprintf(sumLine, [sha256.Size]byte{})))}
	var found int
	line, err := body.line()
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Sscanf(line, formatLine, &found); err != nil {
		return nil, errors.New(`it is not a Plyard backup: if it is compressed or encrypted, give the file that "plyard snapshot save" wrote`)
	}
	if found != format {
		return nil, fmt.Errorf("the backup has format %d, and this Plyard reads format %d: use the newer Plyard that wrote it", found, format)
	}
	if err := checkSum(r, body.end); err != nil {
		return nil, err
	}
	b := &Backup{Files: map[ids.Digest]*io.SectionReader{}, SizeBytes: size}
	for body.at < body.end {
		name, content, err := body.next()
		if err == nil {
			err = b.take(name, content)
		}
		if err != nil {
			return nil, fmt.Errorf("the backup cannot be read: %w", err)
		}
	}
	if b.State == nil || b.Authority == "" {
		return nil, errors.New("the backup lacks its header or its state")
	}
	return b, nil
}

func (b *Backup) take(name string, content *io.SectionReader) (err error) {
	switch name {
	case headerSection:
		return json.NewDecoder(content).Decode(&b.Header)
	case stateSection:
		b.State, err = fsm.ReadSnapshot(content)
		if tooNew, ok := errors.AsType[*fsm.Refusal](err); ok {
			return tooNew
		}
		return err
	default:
		digest, err := ids.ParseDigest(name)
		b.Files[digest] = content
		return err
	}
}

func checkSum(r io.ReaderAt, end int64) error {
	stored, err := io.ReadAll(io.NewSectionReader(r, max(end, 0), longestLine))
	if err != nil {
		return err
	}
	if _, err := fmt.Sscanf(string(stored), sumLine, new([]byte)); err != nil || end < 0 {
		return errors.New("the backup is cut short or damaged, as it does not end with its checksum: copy it again, or use another")
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(r, 0, end)); err != nil {
		return err
	}
	if string(stored) != fmt.Sprintf(sumLine, sum.Sum(nil)) {
		return errors.New("the backup is damaged, as it does not match its checksum: copy it again, or use another")
	}
	return nil
}

// sections walks from the start of a backup to its checksum.
type sections struct {
	r       io.ReaderAt
	at, end int64
}

// line returns nothing if no line ends soon enough.
func (s *sections) line() (string, error) {
	text, err := io.ReadAll(io.NewSectionReader(s.r, s.at, longestLine))
	text = text[:bytes.IndexByte(text, '\n')+1]
	s.at += int64(len(text))
	return string(text), err
}

func (s *sections) next() (name string, content *io.SectionReader, err error) {
	line, err := s.line()
	if err != nil {
		return "", nil, err
	}
	var size int64
	if _, err := fmt.Sscanf(line, "%s %d\n", &name, &size); err != nil || size < 0 || size > s.end-s.at {
		return "", nil, fmt.Errorf("%.80q does not begin a section", line)
	}
	s.at += size
	return name, io.NewSectionReader(s.r, s.at-size, size), nil
}
