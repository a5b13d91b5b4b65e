package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/host/history"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
)

// HistoryOptions are the flags of history.
type HistoryOptions struct {
	Limit  uint // for each node; 0 for no limit
	Target Target
}

// History prints past operations, the newest first: this node's from its disk, or the chosen nodes' from their reports.
func (a *App) History(ctx context.Context, options HistoryOptions) error {
	target, err := a.siteTarget(options.Target)
	switch {
	case err != nil:
		return err
	case !target.IsThisHost():
		return a.siteHistory(ctx, target, options.Limit)
	case a.Kubeconfig != "":
		return UsageError("--kubeconfig needs --all, --node or --selector: this node's history comes from its disk")
	}
	folders, err := a.agentFolders()
	if err != nil {
		return err
	}
	past, err := history.Read(folders.StateDir)
	if err != nil {
		return err
	}
	slices.Reverse(past)
	return printResult(a, newest(past, options.Limit), render.History)
}

// newest never returns nil, since JSON has [], and not null.
func newest(past []model.Summary, limit uint) []model.Summary {
	if limit > 0 && uint(len(past)) > limit {
		past = past[:limit]
	}
	return append([]model.Summary{}, past...)
}

func (a *App) siteHistory(ctx context.Context, target Target, limit uint) error {
	site, err := a.openSite(ctx, target)
	if err != nil {
		return err
	}
	var histories []render.NodeHistory
	for _, agent := range site.Chosen {
		histories = append(histories, nodeHistory(agent, limit))
	}
	return printResult(a, histories, render.Histories)
}

func nodeHistory(agent agentreport.Agent, limit uint) render.NodeHistory {
	h := render.NodeHistory{Node: agent.Node.Name, Operations: []model.Summary{}, Notes: []string{}}
	if agent.Liveness != agentreport.Alive {
		h.Notes = append(h.Notes, agent.Sentence)
	}
	if agent.Report == nil {
		return h
	}
	h.Known = true
	h.Operations = newest(agent.Report.History, limit)
	if agent.Report.MoreHistory && len(h.Operations) == len(agent.Report.History) {
		h.Notes = append(h.Notes, fmt.Sprintf("zedkube history on %s has the earlier operations", agent.Node.Name))
	}
	return h
}
