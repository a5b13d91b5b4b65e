package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const maxStatusSize = 16 << 20

func newStatus(o *options) *cobra.Command {
	var watch, all bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is happening, and what it waits for",
		Long: `Show this node's operation: who asked, each blocker, and what would clear it.
With --all, show the site's turns and queue, from the API server and without an agent.
It exits with 0 whenever it could report, also on a blocked or failed operation.`,
		Example: `  zedkube status --watch
  zedkube status --output json | jq -r .phase
  zedkube status --all --kubeconfig site7.yaml`,
		Args: noNode("for the other nodes, use --all"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case all:
				return siteStatus(cmd, o, watch)
			case o.kubeconfig != "":
				return usagef("--kubeconfig needs --all: a node's status comes from its own agent")
			}
			return nodeStatus(cmd, o, watch)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing changes, until Ctrl-C")
	cmd.Flags().BoolVar(&all, "all", false, "show every node of the site")
	o.addKubeconfig(cmd)
	o.addOutput(cmd)
	return cmd
}

func nodeStatus(cmd *cobra.Command, o *options, watch bool) error {
	cfg, err := o.load()
	if err != nil {
		return err
	}
	status, err := control.Status(cmd.Context(), cfg.RunDir)
	if errors.Is(err, control.ErrNoAgent) {
		return errors.Join(err, showStale(cmd, o, cfg.RunDir))
	}
	if err != nil {
		return err
	}
	if !watch {
		return show(cmd, o, status, render.Status)
	}
	_, err = follow(cmd, o, cfg.RunDir, func(ds.DrainStatus) bool { return false })
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// staleStatus is what an agent has left behind.
type staleStatus struct {
	ds.DrainStatus
	Stale     bool      `json:"stale"`
	WrittenAt time.Time `json:"writtenAt"`
}

func readPublished(runDir string) (status staleStatus, found bool) {
	path := filepath.Join(runDir, ds.Agent, ds.TopicDrainStatus, ds.Key+".json")
	info, statErr := os.Stat(path)
	data, readErr := textfile.Read(path, maxStatusSize)
	published, err := textfile.JSON[ds.DrainStatus](data)
	if errors.Join(statErr, readErr, err) != nil || published.Phase == "" {
		return status, false
	}
	return staleStatus{published, true, info.ModTime()}, true
}

func showStale(cmd *cobra.Command, o *options, runDir string) error {
	status, found := readPublished(runDir)
	if !found {
		return nil
	}
	return show(cmd, o, status, func(s render.Screen, status staleStatus) string {
		s.Now = status.WrittenAt
		return render.Text(s, fmt.Sprintf("STALE: the agent is not running. It published this at %s.", s.Now.Format(time.RFC3339))) +
			render.Status(s, status.DrainStatus)
	})
}
