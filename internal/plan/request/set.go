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
	UpdateList  = "update"
	RolloutList = "rollout"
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

// AsksToRoll reports whether some request is to restart that DaemonSet's pod.
func (s Set) AsksToRoll(daemonSet model.Ref) bool {
	return s.Any(func(r model.Request) bool { return r.Source == RolloutSource(daemonSet) })
}

// Operation is the one thing that the node does for all the requests, or "" if there are none.
func (s Set) Operation() ds.Operation {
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
	return s.Any(func(r model.Request) bool { return effect(r) == ds.Reboot || effect(r) == ds.Update })
}

// StaysDown reports whether the node will go, and not come back by itself.
func (s Set) StaysDown() bool {
	return s.Any(func(r model.Request) bool { return effect(r) == ds.Shutdown }) && !s.Restarts()
}

func effect(r model.Request) ds.Operation { return cmp.Or(r.Intent, r.Operation) }

// Overrides is what the requests allow between them. Going without the API
// skips the whole drain, so that counts only for the operation that it was given for.
func (s Set) Overrides() (all model.Overrides) {
	for _, r := range s {
		all.IgnoreBudgets = all.IgnoreBudgets || r.Overrides.IgnoreBudgets
		all.StopVMs = all.StopVMs || r.Overrides.StopVMs
		all.AcceptLoss = all.AcceptLoss || r.Overrides.AcceptLoss
		all.SkipWindow = all.SkipWindow || r.Overrides.SkipWindow
		all.WithoutAPI = all.WithoutAPI || r.Overrides.WithoutAPI && r.Operation == s.Operation()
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

// FromRequester tests whether the request came over pubsub, from an agent that waits for NodeDrainStatus.
func FromRequester(r model.Request) bool { return r.Requester != 0 }

// FromEVE tests whether the request came over pubsub or from the device config.
func FromEVE(r model.Request) bool {
	return FromRequester(r) || strings.HasPrefix(r.Source, ControllerPrefix)
}

// Published is the request as DrainStatus and the history show it.
func Published(r model.Request) ds.Request {
	return ds.Request{Source: r.Source, Operation: r.Operation, Detail: r.Detail, Overrides: r.Overrides.Names(), RequestedAt: r.At}
}
