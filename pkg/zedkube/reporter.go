package zedkube

import (
	"slices"
	"sync/atomic"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	"github.com/zedkube/zedkube/internal/source/controller"
)

// reporter turns each decision into the agent's report on its Node, and that for a
// controller. Once the agent runs, only its loop calls the methods, but for setConfig.
type reporter struct {
	writer *agentreport.Writer
	outbox *controller.Outbox
	// base has what no decision holds, but for the history.
	base    atomic.Pointer[agentreport.Report]
	version string
	history []model.Summary // the newest first
}

func newReporter(version string, writer *agentreport.Writer) *reporter {
	return &reporter{writer: writer, version: version}
}

// setConfig must be called before the agent runs.
func (r *reporter) setConfig(cfg config.Config, mistake model.ConfigMistake) {
	public := cfg.Public()
	public.Mistake = mistake
	r.base.Store(&agentreport.Report{
		Format:       agentreport.Format,
		Version:      r.version,
		Site:         cfg.Site,
		ConfigDigest: cfg.Digest(),
		Config:       &public,
	})
}

// load reads what earlier agents have left.
func (r *reporter) load(stateDir string) {
	r.outbox = controller.NewOutbox(stateDir)
	past, _ := host.ReadHistory(stateDir) // zedkube history, on the node, says why it cannot be read
	for _, summary := range past {
		r.addToHistory(summary)
	}
}

// addToHistory makes a new list, since the writer may be reading the old one.
func (r *reporter) addToHistory(summary model.Summary) {
	if summary.ID != "" && slices.ContainsFunc(r.history, func(old model.Summary) bool { return old.ID == summary.ID }) {
		return
	}
	kept := r.history[:min(len(r.history), agentreport.MaxHistory)] // one more than is reported tells that there are more
	r.history = append([]model.Summary{summary}, kept...)
}

// Report implements agent.Reporter.
func (r *reporter) Report(snapshot plan.Snapshot, decision plan.Decision) {
	r.outbox.Observe(snapshot.BootID, decision.Status, snapshot.Device)
	if decision.Finished != nil {
		r.addToHistory(*decision.Finished)
	}
	identity, _ := rule.Identify(snapshot.Cluster, snapshot.BootID, decision.Record.EarlierBoots)
	if identity != rule.NodeOwn { // nothing is written in another machine's name
		r.writer.Suspend()
		return
	}
	report := r.base.Load().WithStatus(decision.Status)
	report.History = r.history
	report.BootID = snapshot.BootID
	report.Reboots = decision.Record.Reboots
	r.writer.Set(snapshot.Cluster.Self, report, slices.ContainsFunc(decision.Steps, patchesNode))
}

func patchesNode(step model.Step) bool {
	_, ok := step.Action.(model.PatchNode)
	return ok
}
