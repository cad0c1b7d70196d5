package cli

import (
	"fmt"
	"time"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rm/backup"
	"github.com/plyard/plyard/rpc/ids"
)

type backupView struct {
	File           string    `json:"file"`
	SizeMiB        float64   `json:"sizeMib"`
	Taken          time.Time `json:"saveTime"`
	Authority      string    `json:"authority"`
	Epoch          uint64    `json:"epoch"`
	Index          uint64    `json:"index"`
	ClusterVersion uint32    `json:"clusterVersion"`
	Nodes          int       `json:"nodes"`
	Apps           int       `json:"apps"`
	LiveApps       int       `json:"liveApps"`
	Files          int       `json:"files"`
	MissingFiles   int       `json:"missingFiles"`
}

func viewBackup(path string, b *backup.Backup) backupView {
	view := backupView{
		File: path, SizeMiB: float64(b.SizeBytes) / (1 << 20), Taken: b.Taken, Authority: b.Authority,
		Epoch: b.State.Epoch(), Index: b.State.Index(), ClusterVersion: b.State.Version(),
		Files: len(b.Files), MissingFiles: len(b.State.ResultFiles()) - len(b.Files),
	}
	for range b.State.Nodes() {
		view.Nodes++
	}
	for app := range b.State.Apps() {
		if view.Apps++; !app.State.Ended() {
			view.LiveApps++
		}
	}
	return view
}

func (v backupView) text(page *render.Page) {
	page.Field("File", fmt.Sprintf("%s (%s)", v.File, mibText(&v.SizeMiB)))
	page.Field("Taken", wording.Time(v.Taken))
	page.Field("Authority", v.Authority)
	page.Field("Epoch", countText(v.Epoch))
	page.Field("Index", countText(v.Index))
	page.Field("Cluster version", countText(v.ClusterVersion))
	page.Field("Nodes", countText(v.Nodes))
	page.Field("Applications", fmt.Sprintf("%d (%d live)", v.Apps, v.LiveApps))
	page.Field("Logs and outputs", fmt.Sprintf("%d (%d left out)", v.Files, v.MissingFiles))
}

type rebirthView struct {
	Replica      ids.Replica `json:"replica"`
	Address      string      `json:"address"`
	Epoch        uint64      `json:"epoch"`
	AsOf         time.Time   `json:"stateTime"`
	FailedApps   []ids.App   `json:"failedApps"`
	MissingFiles int         `json:"missingFiles"`
	OldFiles     string      `json:"oldFiles,omitempty"`
}

func viewRebirth(r rm.Rebirth) rebirthView {
	return rebirthView{r.Replica, r.Address, r.Epoch, r.AsOf, append([]ids.App{}, r.Failed...), r.MissingFiles, r.OldFiles}
}

func (v rebirthView) text(page *render.Page) {
	page.Field("Replica", fmt.Sprintf("%s, at %s", v.Replica, v.Address))
	page.Field("New epoch", countText(v.Epoch))
	page.Field("State as of", wording.Time(v.AsOf))
	page.Field("Live applications that fail", countText(len(v.FailedApps)))
	page.Field("Logs and outputs missing", countText(v.MissingFiles))
	page.Field("The old epoch's files", v.OldFiles)
}

type recoveryView struct {
	rebirthView
	LastTerm  uint64 `json:"lastTerm"`
	LastIndex uint64 `json:"lastIndex"`
}

func (v recoveryView) text(page *render.Page) {
	v.rebirthView.text(page)
	page.Field("The log ends at", fmt.Sprintf("term %d, index %d", v.LastTerm, v.LastIndex))
}
