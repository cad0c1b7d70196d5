package nm

import (
	"errors"
	"os"

	"github.com/plyard/plyard/nm/internal/datadir"
	"github.com/plyard/plyard/nm/internal/runner"
)

// Purge ends every container of the stopped NodeManager in dataDir, and removes their cgroups. Its
// next Run reports them as if the machine had rebooted. A folder that does not exist is no error.
func Purge(dataDir string) error {
	if _, err := os.Stat(dataDir); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	dir, err := datadir.Open(dataDir)
	if err != nil {
		return err
	}
	records, err := dir.Records()
	for id, record := range records {
		record.Purged = true
		err = errors.Join(err, dir.SaveRecord(id, *record))
	}
	return errors.Join(err, runner.Purge(dir.Runner()), dir.Close())
}
