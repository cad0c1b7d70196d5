package witness

import (
	"errors"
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
	s.write(Note{Deed: Began, Task: index})
	if s.Copies {
		data, err := os.ReadFile(InputFile)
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
