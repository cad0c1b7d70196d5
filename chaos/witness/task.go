package witness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/plyard/plyard/rpc/plyardv1"
)

func (s Script) task() error {
	index, err := strconv.Atoi(os.Getenv(plyardv1.EnvTaskIndex))
	if err != nil {
		return err
	}
	index += s.First
	s.write(Note{Deed: Began, Task: index})
	if s.Copies {
		data, err := s.input()
		if err != nil {
			return err
		}
		insist(func() error { return os.WriteFile(OutputFile, data, 0o644) })
	}
	time.Sleep(s.Longest * time.Duration(index+1) / time.Duration(s.Tasks))
	s.write(Note{Deed: Ended, Task: index})
	if s.Fails {
		return errors.New("this task fails on purpose")
	}
	return nil
}

func (s Script) input() (data []byte, err error) {
	if len(s.Reads) == 0 {
		return os.ReadFile(InputFile)
	}
	for i, name := range s.Reads {
		first := data
		if data, err = os.ReadFile(name); err != nil {
			return nil, err
		}
		if i > 0 && !bytes.Equal(data, first) {
			return nil, fmt.Errorf("%s differs from %s", name, s.Reads[0])
		}
	}
	return data, nil
}
