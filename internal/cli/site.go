package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cli/sitestatus"
	"github.com/zedkube/zedkube/internal/host"
)

// siteInterval is how often status --all --watch reads the site.
const siteInterval = 2 * time.Second

// openSite reads the Nodes of the one site that a command is for.
func (a *App) openSite(ctx context.Context, target Target) (*remote.Site, error) {
	cfg, _, err := a.runningConfig(ctx)
	if err != nil {
		return nil, err
	}
	site, err := remote.NewSite(cfg, a.context(), target.Select)
	if err != nil {
		return nil, err
	}
	return site, site.ReadNodes(ctx)
}

// siteTarget returns the nodes that a command that only reads is for. A context without a choice of nodes means all.
func (a *App) siteTarget(target Target) (Target, error) {
	if target.IsThisHost() && len(a.Contexts) > 0 {
		target.All = true
	}
	return target, target.Validate()
}

func readSite(ctx context.Context, s *remote.Site) (sitestatus.Site, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if err := s.ReadNodes(ctx); err != nil {
		return sitestatus.Site{}, err
	}
	lease, err := s.Lease(ctx)
	if err != nil {
		return sitestatus.Site{}, err
	}

	// Turns, halts and pauses bear on every node, so they are shown whichever nodes are chosen.
	site := sitestatus.New(s.Agents.Nodes(), lease)
	site.AddReports(s.Agents)
	site.Notes = append(site.Notes, remote.MissingMembers(s.Agents, lease)...)
	site.Nodes = slices.DeleteFunc(site.Nodes, func(n sitestatus.Node) bool { return !slices.Contains(s.Chosen.Names(), n.Name) })
	orders, err := s.Orders(ctx)
	if err != nil { // a role from before the CRD may not allow it
		site.Notes = append(site.Notes, err.Error())
	}
	site.AddOrders(orders)
	return site, nil
}

func (a *App) siteStatus(ctx context.Context, target Target, watch bool) error {
	cfg, _, err := a.runningConfig(ctx)
	if err != nil {
		return err
	}
	if len(a.Contexts) > 1 {
		if watch {
			return UsageError("--watch follows one site: give one --context")
		}
		_, err := printSites(ctx, a, cfg, target, readSite, render.SiteLine)
		return err
	}
	reader, err := remote.NewSite(cfg, a.context(), target.Select)
	if err != nil {
		return err
	}
	site, err := readSite(ctx, reader)
	if err != nil {
		return err
	}
	if watch {
		return a.watchSite(ctx, reader, site)
	}
	return printResult(a, site, render.SiteStatus)
}

// watchSite prints the site, and then its changes until ctx ends. A failed read does
// not end it, since the API server may be on the very node that reboots.
func (a *App) watchSite(ctx context.Context, reader *remote.Site, site sitestatus.Site) error {
	progress := render.NewProgress(a.Out)
	lines := jsonLines[sitestatus.Site]{out: a.Out}
	var readErr error
	for ctx.Err() == nil {
		screen := render.Detect(a.Out)
		var err error
		switch {
		case readErr != nil && a.JSON:
			a.printMessage(readErr.Error())
		case readErr != nil:
			err = progress.Replace(screen, render.Text(screen, fmt.Sprintf("%v; trying again", readErr)))
		case a.JSON:
			err = lines.write(site)
		default:
			err = progress.Replace(screen, render.SiteStatus(screen, site))
		}
		if err != nil {
			return err
		}
		host.Sleep(ctx, siteInterval)
		site, readErr = readSite(ctx, reader)
	}
	return nil
}
