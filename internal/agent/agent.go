// Package agent is the loop around the plan. It gathers the inputs, has the plan
// decide, and then records, publishes and carries out the decision. It reaches
// the outside only through its Ports, so the same code runs on a real node and
// in a simulation.
package agent

import (
	"context"
	"errors"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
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

// inbox carries changes to the agent's state from any goroutine to the loop.
type inbox struct {
	// ready holds a token while the loop has a reason to decide.
	ready chan struct{}

	mu      sync.Mutex // guards changes
	changes []func()
}

func newInbox() *inbox { return &inbox{ready: make(chan struct{}, 1)} }

// post has the loop make the change, and then decide. It never blocks.
func (in *inbox) post(change func()) {
	in.mu.Lock()
	in.changes = append(in.changes, change)
	in.mu.Unlock()
	in.wake()
}

// wake has the loop decide.
func (in *inbox) wake() {
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

// apply makes the changes that have been posted, in order.
func (in *inbox) apply() {
	in.mu.Lock()
	changes := in.changes
	in.changes = nil
	in.mu.Unlock()
	for _, change := range changes {
		change()
	}
}

// reply is the answer to one command.
type reply struct {
	refusal error         // nil if it is accepted
	sent    chan struct{} // closed once refusal is set
}

// Submit returns once the command is recorded and the status shows it, or with
// the reason why it is refused.
func (a *Agent) Submit(ctx context.Context, command model.Request) error {
	answer := &reply{sent: make(chan struct{})}
	a.inbox.post(func() {
		a.state.Commands = append(a.state.Commands, command)
		a.replies = append(a.replies, answer)
	})
	if !a.await(ctx, answer.sent) {
		return errors.New("the agent is stopping or slow, and may still act on the command; zedkube status shows whether it has")
	}
	return answer.refusal
}

// Ping checks that the loop still responds.
func (a *Agent) Ping(ctx context.Context) error {
	responded := make(chan struct{})
	a.inbox.post(func() { close(responded) })
	if !a.await(ctx, responded) {
		return errors.New("the loop is not responding")
	}
	return nil
}

// await reports whether done was closed before ctx ended.
func (a *Agent) await(ctx context.Context, done <-chan struct{}) bool {
	a.ports.Scheduler.Wait(ctx, done, 0)
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// AddList adds a list of requests, and returns the function that replaces its
// content. Call it before Run: a recorded request whose list is unknown counts
// as withdrawn. The name is stored with each request, so it must never change.
func (a *Agent) AddList(name string) (report func(model.RequestList)) {
	report = func(list model.RequestList) {
		a.inbox.post(func() { a.state.Lists[name] = list })
	}
	report(model.RequestList{Pending: true})
	return report
}

// SetDevice hands over the device config. Until the first call it is pending.
func (a *Agent) SetDevice(device model.Device) {
	a.inbox.post(func() { a.state.Device = device })
}

// SetEVESettings hands over what EVE's own agents have published.
func (a *Agent) SetEVESettings(items model.ConfigItems, deviceUUID string) {
	a.inbox.post(func() {
		a.state.Items = items
		a.naming.eveDevice = deviceUUID
	})
}

// SetForced hands over EVE's override file, or why it cannot be used. Either may be nil.
// That file is the only source of Snapshot.Problems, so each call replaces them all.
func (a *Agent) SetForced(forced *ds.NodeDrainStatus, problem *model.Problem) {
	a.inbox.post(func() {
		a.state.Forced = forced
		a.state.Problems = nil
		if problem != nil {
			a.state.Problems = []model.Problem{*problem}
		}
	})
}

// Reconfiguration is a new configuration, with the ports that are made from it.
type Reconfiguration struct {
	Config  model.Config
	About   model.Report
	Host    Host
	Cluster Cluster            // nil to keep the watches as they are
	Alerts  Feed[model.Alerts] // nil to keep the last answer
}

// Reconfigure applies from the next decision on. Steps that are under way end as they began.
func (a *Agent) Reconfigure(next Reconfiguration) {
	a.inbox.post(func() {
		a.state.Config = next.Config
		a.state.About = next.About
		a.ports.Host = next.Host
		if next.Alerts != nil {
			a.ports.Alerts = next.Alerts
			a.alerts.forget()
		}
		if next.Cluster != nil {
			a.ports.Cluster = next.Cluster
			a.watchesOutdated = true
		}
	})
}

// SetConfigWarnings replaces what the status says about the configuration file.
func (a *Agent) SetConfigWarnings(warnings []ds.Blocker) {
	a.inbox.post(func() { a.state.ConfigWarnings = warnings })
}
