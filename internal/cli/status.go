package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const maxStatusSize = 16 << 20

// StatusOptions are the flags of status.
type StatusOptions struct {
	Watch  bool
	Target Target
}

// Status prints this node's status, which comes from its agent, or that of the chosen nodes, which comes from the API.
func (a *App) Status(ctx context.Context, options StatusOptions) error {
	target, err := a.siteTarget(options.Target)
	switch {
	case err != nil:
		return err
	case !target.IsThisHost():
		return a.siteStatus(ctx, target, options.Watch)
	case a.Kubeconfig != "":
		return UsageError("--kubeconfig needs --all, --node or --selector: this node's status comes from its own agent")
	}
	folders, err := a.agentFolders()
	if err != nil {
		return err
	}
	status, err := control.Status(ctx, folders.RunDir)
	if errors.Is(err, control.ErrNoAgent) {
		return errors.Join(err, a.printStale(folders.RunDir))
	}
	if err != nil {
		return err
	}
	if !options.Watch {
		return printResult(a, status, render.Status)
	}
	_, err = a.follow(ctx, folders.RunDir, newDrainEstimator(folders.StateDir), func(ds.DrainStatus) bool { return false })
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// staleStatus is the status file of an agent that no longer runs.
type staleStatus struct {
	ds.DrainStatus
	Stale     bool      `json:"stale"`
	WrittenAt time.Time `json:"writtenAt"`
}

func readPublished(runDir string) (status staleStatus, found bool) {
	path := filepath.Join(runDir, ds.Agent, ds.TopicDrainStatus, ds.Key+".json")
	info, statErr := os.Stat(path)
	data, readErr := textfile.Read(path, maxStatusSize)
	var published ds.DrainStatus
	parseErr := json.Unmarshal(data, &published)
	if errors.Join(statErr, readErr, parseErr) != nil || published.Phase == "" {
		return staleStatus{}, false
	}
	return staleStatus{DrainStatus: published, Stale: true, WrittenAt: info.ModTime()}, true
}

func (a *App) printStale(runDir string) error {
	status, found := readPublished(runDir)
	if !found {
		return nil
	}
	return printResult(a, status, func(screen render.Screen, status staleStatus) string {
		screen.Now = status.WrittenAt
		banner := fmt.Sprintf("STALE: the agent is not running. It published this at %s.", status.WrittenAt.Format(time.RFC3339))
		return render.Text(screen, banner) + render.Status(screen, status.DrainStatus)
	})
}
