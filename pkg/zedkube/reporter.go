package zedkube

import (
	"slices"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/history"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/report/agentreport"
)

// reporter turns each decision into the agent's report on its Node. Once the agent
// runs, only its loop calls the methods.
type reporter struct {
	writer *agentreport.Writer
	// base has what no decision holds: the version, the configuration and the history.
	base agentreport.Report
}

func newReporter(cfg config.Config, version string, writer *agentreport.Writer) *reporter {
	r := &reporter{writer: writer, base: agentreport.Report{Format: agentreport.Format, Version: version}}
	r.setConfig(cfg)
	return r
}

func (r *reporter) setConfig(cfg config.Config) {
	r.base.Site = cfg.Site
	r.base.ConfigDigest = cfg.Digest()
	r.base.Config = new(cfg.Public())
}

func (r *reporter) loadHistory(stateDir string) {
	past, _ := history.Read(stateDir) // zedkube history, on the node, says why it cannot be read
	for _, summary := range past {
		r.addToHistory(summary)
	}
}

// addToHistory makes a new list, since the writer may be reading the old one.
func (r *reporter) addToHistory(summary model.Summary) {
	if summary.ID != "" && slices.ContainsFunc(r.base.History, func(old model.Summary) bool { return old.ID == summary.ID }) {
		return
	}
	kept := r.base.History[:min(len(r.base.History), agentreport.MaxHistory-1)]
	r.base.History = append([]model.Summary{summary}, kept...)
}

func (r *reporter) observe(snapshot plan.Snapshot, _ model.Time, decision plan.Decision) {
	if decision.Finished != nil {
		r.addToHistory(*decision.Finished)
	}
	identity, _ := gate.Identify(snapshot.Cluster, snapshot.BootID, decision.Record.EarlierBoots)
	if identity != gate.NodeOwn { // nothing is written in another machine's name
		r.writer.Suspend()
		return
	}
	report := r.base.WithStatus(decision.Status)
	report.BootID = snapshot.BootID
	report.Reboots = decision.Record.Reboots
	r.writer.Set(snapshot.Cluster.Self, report, slices.ContainsFunc(decision.Steps, patchesNode))
}

func patchesNode(step model.Step) bool {
	_, ok := step.Action.(model.PatchNode)
	return ok
}
