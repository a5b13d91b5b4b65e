// Package agent is the loop around the plan. It gathers the inputs, has the plan
// decide, and then records, publishes and carries out the decision. It reaches
// the outside only through its Ports, so the same code runs on a real node and
// in a simulation.
package agent

import (
	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
)

// Options are what an agent knows at its start.
type Options struct {
	Config  model.Config
	About   model.Report // see plan.Snapshot, also for History
	History []model.Summary
	BootID  string
	Record  model.Record
	LoadErr string // why the stored record could not be read
	Log     logrus.FieldLogger
	// Trace, if set, sees each decision and its input before anything is published or done.
	Trace func(plan.Snapshot, model.Time, plan.Decision)
}

// Agent is one run of the loop. Its methods are safe for concurrent use.
type Agent struct {
	ports Ports // the loop may replace Cluster, Host and Alerts
	log   logrus.FieldLogger
	trace func(plan.Snapshot, model.Time, plan.Decision)
	inbox *inbox

	// Only the loop touches the fields below. Others post a change to the inbox.

	state      plan.Snapshot
	replies    []*reply // one for each of state.Commands
	watcher    Watcher  // nil until the node's name is known
	naming     naming
	fresh      *freshRead // a Confirm step's answer that no pass has seen yet
	alerts     feed[model.Alerts]
	inhibitors feed[model.Inhibitors]
	download   download
	lastWord   lastWord

	watchesOutdated bool // ports.Cluster has been replaced since they began
}

// New returns an agent that does nothing until Run is called.
func New(options Options, ports Ports) *Agent {
	a := &Agent{
		ports: ports,
		log:   options.Log,
		trace: options.Trace,
		inbox: newInbox(),
		state: plan.Snapshot{
			Config:   options.Config,
			About:    options.About,
			History:  options.History,
			BootID:   options.BootID,
			Record:   options.Record,
			LoadErr:  options.LoadErr,
			Attempts: model.Attempts{},
			Lists:    map[string]model.RequestList{},
			Device:   model.Device{Pending: true},
		},
	}
	a.alerts.answer = &a.state.Alerts
	a.inhibitors.answer = &a.state.Inhibitors
	return a
}
