package agent

import (
	"context"
	"errors"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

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
