// Package request gathers the requests of all sources into the record, and says
// what they come to together.
package request

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The names of the request lists that the plan makes itself. They are stored with each request.
const (
	UpdateList   = "update"
	RollbackList = "rollback"
	RolloutList  = "rollout"
)

// ControllerPrefix starts the source of each order from the device config.
const ControllerPrefix = "controller/"

// RolloutSource is the source of the request to restart that DaemonSet's pod.
func RolloutSource(daemonSet model.Ref) string { return "rollout/" + daemonSet.String() }

// Set is the requests that share one operation.
type Set []model.Request

// Any reports whether some request passes the test.
func (s Set) Any(test func(model.Request) bool) bool { return slices.ContainsFunc(s, test) }

// AsksFor reports whether some request is for that operation.
func (s Set) AsksFor(operation ds.Operation) bool {
	return s.Any(func(r model.Request) bool { return r.Operation == operation })
}

// Demand is what the requests come to together.
func (s Set) Demand() model.Demand {
	d := model.Demand{
		Operation: s.Operation(), Overrides: s.Overrides(), Restarts: s.Restarts(), StaysDown: s.StaysDown(),
		Retires: s.Purpose() == model.Retirement, Unanswered: s.Any(Unanswered),
	}
	for _, r := range s {
		d.RollsBack = d.RollsBack || r.List == RollbackList
		if r.List == RolloutList {
			d.Rollouts = append(d.Rollouts, strings.TrimPrefix(r.Source, "rollout/"))
		}
	}
	return d
}

// inForce leaves out the requests that a shutdown outranks: all others if it has a deadline, and else a sentinel's.
func (s Set) inForce() Set {
	switch {
	case s.Any(HasDeadline):
		return s.only(HasDeadline)
	case s.Any(FromSentinel) && s.Any(func(r model.Request) bool { return effect(r) == ds.Shutdown }):
		return s.only(func(r model.Request) bool { return !FromSentinel(r) })
	}
	return s
}

func (s Set) only(test func(model.Request) bool) Set {
	return slices.DeleteFunc(slices.Clone(s), func(r model.Request) bool { return !test(r) })
}

// Deadline returns the request whose deadline runs out first.
func (s Set) Deadline() (first model.Request, found bool) {
	if !s.Any(HasDeadline) {
		return model.Request{}, false
	}
	return slices.MinFunc(s.only(HasDeadline), func(a, b model.Request) int { return cmp.Compare(a.DueUptime, b.DueUptime) }), true
}

// Purpose is why the node is to stay out, or "". A retirement goes further than a maintenance.
func (s Set) Purpose() model.Purpose {
	for _, purpose := range []model.Purpose{model.Retirement, model.Maintenance} {
		if s.inForce().Any(func(r model.Request) bool { return r.Purpose == purpose }) {
			return purpose
		}
	}
	return ""
}

// Operation is the one thing that the node does for all the requests, or "" if there are none.
func (s Set) Operation() ds.Operation {
	s = s.inForce()
	switch {
	case s.AsksFor(ds.Update):
		return ds.Update
	case s.AsksFor(ds.Reboot):
		return ds.Reboot
	case s.AsksFor(ds.Shutdown) && s.StaysDown(): // a requester that restarts the node itself outranks it too
		return ds.Shutdown
	case s.AsksFor(ds.Drain):
		return ds.Drain
	case s.AsksFor(ds.Rollout):
		return ds.Rollout
	}
	return ""
}

// Restarts reports whether the node will be rebooted, by the agent or by a requester.
func (s Set) Restarts() bool {
	return s.inForce().Any(func(r model.Request) bool { return effect(r) == ds.Reboot || effect(r) == ds.Update })
}

// StaysDown reports whether the node will go, and not come back by itself.
func (s Set) StaysDown() bool {
	return s.Any(func(r model.Request) bool { return effect(r) == ds.Shutdown }) && !s.Restarts()
}

// KeepsPower reports whether every shutdown that is asked for leaves the node on.
func (s Set) KeepsPower() bool {
	powersOff := func(r model.Request) bool { return r.Operation == ds.Shutdown && !r.KeepsPower }
	return s.AsksFor(ds.Shutdown) && !s.Any(powersOff)
}

func effect(r model.Request) ds.Operation { return cmp.Or(r.Intent, r.Operation) }

// Overrides is what the requests allow between them. Each override serves only the
// operation that it was given for. A deadline leaves no time for budgets or for VMs that must not stop.
func (s Set) Overrides() (all model.Overrides) {
	if s.Any(HasDeadline) {
		return model.Overrides{IgnoreBudgets: true, StopVMs: true, AcceptLoss: true, SkipWindow: true}
	}
	operation := s.Operation()
	for _, r := range s {
		if r.Operation != operation {
			continue
		}
		all.IgnoreBudgets = all.IgnoreBudgets || r.Overrides.IgnoreBudgets
		all.StopVMs = all.StopVMs || r.Overrides.StopVMs
		all.AcceptLoss = all.AcceptLoss || r.Overrides.AcceptLoss
		all.SkipWindow = all.SkipWindow || r.Overrides.SkipWindow
		all.WithoutAPI = all.WithoutAPI || r.Overrides.WithoutAPI
	}
	return all
}

// ServesEVE reports whether the operation is one that EVE or the controller has
// asked for, and not someone else's that outranks theirs.
func (s Set) ServesEVE() bool {
	operation := s.Operation()
	return s.Any(func(r model.Request) bool { return FromEVE(r) && (r.Operation == operation || r.Intent == operation) })
}

// Every is the test that all requests pass.
func Every(model.Request) bool { return true }

// Unanswered tests whether the request still waits for Complete.
func Unanswered(r model.Request) bool { return !r.Answered }

// HasDeadline tests whether the request is a shutdown that must be done in time.
func HasDeadline(r model.Request) bool { return r.Deadline != 0 }

// KeepsOut tests whether the node has been drained for the request, and is to stay so through boots.
func KeepsOut(r model.Request) bool { return r.Purpose != "" && r.Answered }

// FromSentinel tests whether the request is that of the sentinel file or the sentinel command.
func FromSentinel(r model.Request) bool { return strings.HasPrefix(r.Source, "sentinel-") }

// FromRequester tests whether the request came over pubsub, from an agent that waits for NodeDrainStatus.
func FromRequester(r model.Request) bool { return r.Requester != 0 }

// FromEVE tests whether the request came over pubsub or from the device config.
func FromEVE(r model.Request) bool {
	return FromRequester(r) || strings.HasPrefix(r.Source, ControllerPrefix)
}

// RetryOf is the request as the status shows it once that try has failed or stalled.
func RetryOf(r model.Request, try string) ds.Retry {
	retry := ds.Retry{Source: r.Source, Operation: r.Operation, Purpose: string(r.Purpose), Version: r.Version, Overrides: r.Overrides.Names(), Try: try}
	if HasDeadline(r) {
		retry.Refusal = "its deadline was for the battery as it was then; order the shutdown anew"
	}
	return retry
}

// Published is the request as DrainStatus and the history show it.
func Published(r model.Request) ds.Request {
	published := ds.Request{
		Source: r.Source, Operation: r.Operation, Detail: r.Detail, Overrides: r.Overrides.Names(), RequestedAt: r.At, Purpose: string(r.Purpose),
		Intent: r.Intent,
	}
	if HasDeadline(r) {
		published.Deadline = r.At.Add(r.Deadline)
	}
	return published
}
