package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/guard"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
)

// localAgent is what is known on the host that runs the command, which may be a laptop.
type localAgent struct {
	cfg     config.Config
	running bool   // an agent here runs cfg
	bootID  string // empty if it cannot be read
	mistake model.ConfigMistake
}

// nodeFacts are what one node's preview goes by, beside the cluster.
type nodeFacts struct {
	rules  model.Config
	bootID string
	record model.Record
	now    time.Time
	notes  []string
	// incomplete is set if the node's agent applies rules that the preview cannot.
	incomplete bool
}

func (f *nodeFacts) cannotJudge(format string, args ...any) {
	f.incomplete = true
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

// factsOf goes by the configuration that the node's agent runs, and notes where it cannot.
// With ownNode the Node counts as this host's, whatever its boot ID. The cluster was read with readWith.
func (l localAgent) factsOf(agent agentreport.Agent, ownNode bool, readWith config.Turns) nodeFacts {
	f := nodeFacts{rules: l.cfg.Rules(), bootID: agent.Node.BootID, now: agent.ReadAt, notes: []string{}}
	if ownNode || l.bootID != "" && l.bootID == agent.Node.BootID {
		f.bootID = l.bootID // the rules refuse a Node that has another
		f.now = time.Now()
		f.rules.Mistake = l.mistake
		f.readRecord(l.cfg.StateDir, agent.Node.Name)
		// An agent that does not run will read the file when it starts.
		if l.running || agent.Liveness != agentreport.Alive || agent.Report.BootID != l.bootID {
			return f
		}
	}
	f.useReport(agent, readWith)
	return f
}

// inhibitors asks logind if the node is this host. Those of another host cannot be seen, and count as none.
func (l localAgent) inhibitors(ctx context.Context, f nodeFacts) model.Inhibitors {
	if f.bootID != l.bootID || len(f.rules.Inhibitable) == 0 {
		return model.Inhibitors{Known: true}
	}
	return guard.Inhibitors(ctx, l.cfg.Guard)
}

func (f *nodeFacts) readRecord(stateDir, node string) {
	record, err := host.LoadRecord(stateDir)
	if err != nil {
		f.cannotJudge("the reboot limit is not checked: %v", err)
	}
	if record.Op != nil {
		f.notes = append(f.notes, fmt.Sprintf("a %s is already under way on %s, and is left out here; see zedkube status.", record.Op.Kind, node))
	}
	f.record = record
}

// useReport replaces this host's rules with those that the agent has reported.
func (f *nodeFacts) useReport(agent agentreport.Agent, readWith config.Turns) {
	node := agent.Node.Name
	rules, err := reportedRules(agent)
	if err != nil {
		f.cannotJudge("the configuration of %s (windows, hooks, holds, limits) cannot be seen: %v. "+
			"This host's, or the defaults, stand in. Run zedkube plan on that node to be sure.", node, err)
		return
	}
	if agent.Liveness != agentreport.Alive {
		f.cannotJudge("%s. This goes by its last configuration, and nothing would start until it runs.", agent.Sentence)
	}
	// The address of an agent's Prometheus is not reported, and may be out of reach from here.
	switch {
	case rules.CheckAlerts && f.rules.CheckAlerts:
		f.notes = append(f.notes, fmt.Sprintf("the alerts that hold %s are judged by this host's holds.prometheus.", node))
	case rules.CheckAlerts:
		rules.CheckAlerts = false
		f.cannotJudge("alerts can hold %s, and are not checked from here. Run zedkube plan on that node to be sure.", node)
	}
	reported := agent.Report.Config
	if slices.ContainsFunc(reported.Windows, func(w config.Window) bool { return w.TimeZone == "Local" }) {
		f.cannotJudge("%s has a window in its local time, for which this host's zone stands in.", node)
	}
	if reported.Turns.Namespace != readWith.Namespace || reported.Turns.Kured != readWith.Kured {
		f.cannotJudge("%s looks for turns in another place than the other nodes do. zedkube plan --node %[1]s reads them there.", node)
	}
	f.rules = rules
	f.record.Reboots = agent.Report.Reboots
}

func reportedRules(agent agentreport.Agent) (model.Config, error) {
	switch {
	case agent.Report == nil:
		return model.Config{}, errors.New(agent.Sentence)
	case agent.Report.Config == nil:
		return model.Config{}, errors.New("it is too large for the agent's report")
	}
	return agent.Report.Config.Rules()
}
