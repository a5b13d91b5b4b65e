package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/estimate"
	"github.com/zedkube/zedkube/internal/site"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// siteOf collects what the agents' reports say of past operations. The limits are those of the first agent that tells.
func siteOf(agents site.Agents) estimate.Site {
	past := estimate.Site{Nodes: agents.Nodes(), History: map[string][]model.Summary{}}
	knowsLimits := false
	for _, agent := range agents {
		if agent.Report != nil {
			past.History[agent.Node.Name] = agent.Report.History
		}
		if !knowsLimits {
			rules, err := site.ReportedRules(agent)
			past.Config = rules
			knowsLimits = err == nil
		}
	}
	return past
}

const estimatePrecision = time.Second

// addEstimates gives each forecast its node's time, and that of a roll over them all. longhorn is the site's.
func addEstimates(forecasts []render.Forecast, past estimate.Site, longhorn model.Longhorn) {
	work := map[string]time.Duration{}
	for _, f := range forecasts {
		work[f.Node] = past.TimesOf(f.Node, f.Operation).For(f.Operation)
	}
	for i := range forecasts {
		f := &forecasts[i]
		usual := past.TimesOf(f.Node, f.Operation)
		if usual.Samples == 0 {
			continue
		}
		f.Estimate = &render.Estimate{Seconds: work[f.Node].Round(estimatePrecision).Seconds(), Samples: usual.Samples, OfPeers: usual.OfPeers}
		if len(forecasts) > 1 && estimate.ComesBack(f.Operation) {
			f.Estimate.RollSeconds = past.Roll(work).Round(estimatePrecision).Seconds()
		}
		if estimate.ComesBack(f.Operation) && usual.OutlastsReplenishment(f.Node, longhorn) {
			f.Notes = append(f.Notes, fmt.Sprintf("%s is likely to be down for %s, and Longhorn waits only %s for its replicas, so it may copy them whole. "+
				"A longer replica-replenishment-wait-interval lets it reuse them.",
				f.Node, phrase.Duration(usual.Down.Round(time.Second)), phrase.Duration(longhorn.ReplenishmentWait)))
		}
	}
}

// drainEstimator estimates what is left of this node's drain. It goes by the history on the
// disk, since a command on the node must work without the API. The zero value says nothing.
type drainEstimator struct {
	hasRead bool
	past    []model.Summary
}

// newDrainEstimator goes by as many operations as an agent reports, so that it agrees with plan.
// A history that cannot be read costs only the estimate.
func newDrainEstimator(stateDir string) drainEstimator {
	past, err := host.ReadHistory(stateDir)
	slices.Reverse(past)
	return drainEstimator{hasRead: err == nil, past: newest(past, model.MaxReportedHistory)}
}

// left returns nil unless a drain is under way or to come.
func (e drainEstimator) left(status ds.DrainStatus, now time.Time) *render.DrainLeft {
	if !e.hasRead || !estimate.HasUsualDrainAhead(status) {
		return nil
	}
	past := estimate.Site{History: map[string][]model.Summary{status.Node: e.past}}
	usual := past.TimesOf(status.Node, status.Operation)
	return &render.DrainLeft{Known: usual.Samples > 0, Work: usual.DrainLeft(status, now)}
}

// rollLeft returns nil for a command that is no roll: one that has ended, or whose nodes do not come back by themselves.
func rollLeft(f *site.Follower, roll site.Roll, agents site.Agents) *render.TimeLeft {
	operation := f.Request.Kind.Traits().Operation
	if !estimate.ComesBack(operation) || roll.State.Ended() {
		return nil
	}
	spent := map[string]time.Duration{}
	for _, row := range roll.Nodes {
		switch {
		case row.State == model.OrderRunning:
			spent[row.Name] = row.For
		case !row.State.Ended():
			spent[row.Name] = 0
		}
	}
	work, known := siteOf(agents).RollLeft(operation, spent)
	return &render.TimeLeft{Known: known, Work: work}
}
