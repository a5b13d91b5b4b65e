package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster"
)

// siteInterval is how often status --all --watch reads the nodes and the Lease.
const siteInterval = 2 * time.Second

func readSite(ctx context.Context, view *cluster.Client) (render.Site, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	nodes, ledger, err := view.ReadTurns(ctx)
	return render.NewSite(nodes, ledger), err
}

func siteStatus(cmd *cobra.Command, o *options, watch bool) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	_, view, err := o.connect()
	if err != nil {
		return err
	}
	site, err := readSite(ctx, view)
	if err != nil {
		return err
	}
	if !watch {
		return show(cmd, o, site, render.SiteStatus)
	}
	progress, lines := render.NewProgress(out), jsonLines[render.Site]{out: out}
	// The API server may be on the very node that reboots, so a failed read does not end the watch.
	for readErr := error(nil); ctx.Err() == nil; site, readErr = readSite(ctx, view) {
		switch screen := render.Detect(out); {
		case readErr != nil && o.json:
			o.say(cmd, readErr.Error())
		case readErr != nil:
			err = progress.Replace(screen, render.Text(screen, readErr.Error()+"; trying again"))
		case o.json:
			err = lines.write(site)
		default:
			err = progress.Replace(screen, render.SiteStatus(screen, site))
		}
		if err != nil {
			return err
		}
		pause(ctx, siteInterval)
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
