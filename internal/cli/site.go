package cli

import (
	"context"
	"time"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster"
)

// siteInterval is how often status --all --watch reads the Nodes and the Lease.
const siteInterval = 2 * time.Second

func (a *App) siteStatus(ctx context.Context, watch bool) error {
	_, client, err := a.connect()
	if err != nil {
		return err
	}
	site, err := readSite(ctx, client)
	if err != nil {
		return err
	}
	if watch {
		return a.watchSite(ctx, client, site)
	}
	return printResult(a, site, render.SiteStatus)
}

// watchSite prints the site, and then its changes until ctx ends. A failed read does
// not end it, since the API server may be on the very node that reboots.
func (a *App) watchSite(ctx context.Context, client *cluster.Client, site render.Site) error {
	progress := render.NewProgress(a.Out)
	lines := jsonLines[render.Site]{out: a.Out}
	var readErr error
	for ctx.Err() == nil {
		screen := render.Detect(a.Out)
		var err error
		switch {
		case readErr != nil && a.JSON:
			a.printMessage(readErr.Error())
		case readErr != nil:
			err = progress.Replace(screen, render.Text(screen, readErr.Error()+"; trying again"))
		case a.JSON:
			err = lines.write(site)
		default:
			err = progress.Replace(screen, render.SiteStatus(screen, site))
		}
		if err != nil {
			return err
		}
		sleep(ctx, siteInterval)
		site, readErr = readSite(ctx, client)
	}
	return nil
}

func readSite(ctx context.Context, client *cluster.Client) (render.Site, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	nodes, lease, err := client.ReadTurns(ctx)
	return render.NewSite(nodes, lease), err
}
