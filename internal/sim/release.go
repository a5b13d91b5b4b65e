package sim

import (
	"maps"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// This file makes a host's agent pass for one of the first release, as far as its
// peers and its successor can tell. It runs today's rules, but reads, writes and stores only what that release knew.

// asReleaseReads hides what that release did not read.
func (h *Host) asReleaseReads(c *model.Cluster) {
	c.OrdersSynced = false
	c.Orders = nil
	c.Lease.Halts = h.privateHalts
	c.Lease.Turns = maps.Clone(c.Lease.Turns)
	for name, turn := range c.Lease.Turns {
		turn.Purpose = ""
		turn.OrderUID = ""
		turn.VMMemory = 0
		c.Lease.Turns[name] = turn
	}
	c.KubeVirt.VMs = slices.Clone(c.KubeVirt.VMs)
	for i, vm := range c.KubeVirt.VMs {
		c.KubeVirt.VMs[i].Mark = releasedStopMark(vm.Mark)
	}
}

// asReleaseWrites leaves out of a step what that release did not write.
func (h *Host) asReleaseWrites(step *model.Step) {
	switch action := step.Action.(type) {
	case model.SetTurn:
		if action.Halts != nil && action.Node == h.Name {
			h.privateHalts = *action.Halts
		}
		action.Halts = nil
		step.Action = action
	case model.SetRunStrategy:
		action.Mark = releasedStopMark(action.Mark)
		action.Hostname = nil
		step.Action = action
	case model.SetReplicas:
		if mark := action.Mark; mark != nil {
			action.Mark = &model.CopyMark{Node: mark.Node, NumberOfReplicas: mark.NumberOfReplicas, OfflineRebuilding: mark.OfflineRebuilding, Originals: mark.Originals}
		}
		step.Action = action
	}
}

func releasedStopMark(mark *model.StopMark) *model.StopMark {
	if mark == nil {
		return nil
	}
	return &model.StopMark{Node: mark.Node, RunStrategy: mark.RunStrategy, Elsewhere: mark.Elsewhere}
}

// releasedRecord keeps the fields that the first release has.
func releasedRecord(r model.Record) model.Record {
	u := r.Update
	old := model.Record{
		BootID: r.BootID, FirstSeenUptime: r.FirstSeenUptime, Interrupted: r.Interrupted, Reboots: r.Reboots,
		ConfigTime: r.ConfigTime, RebootCounter: r.RebootCounter, ShutdownCounter: r.ShutdownCounter,
		Update:     model.Update{Version: u.Version, Retry: u.Retry, Activate: u.Activate, State: u.State, Round: u.Round, Booted: u.Booted},
		Annotation: r.Annotation, RolloutAsked: r.RolloutAsked, Requests: releasedRequests(r.Requests), Spent: releasedRequests(r.Spent),
	}
	if f := r.Failure; f != nil {
		old.Failure = &model.Failure{Failure: f.Failure, Cordoned: f.Cordoned, Requests: releasedRequests(f.Requests)}
	}
	if op := r.Op; op != nil {
		old.Op = &model.Operation{
			ID: op.ID, Kind: op.Kind, StartedAt: op.StartedAt, Asked: op.Asked, TimeoutUsed: op.TimeoutUsed, TimeoutRunsSince: op.TimeoutRunsSince,
			Cordoned: op.Cordoned, StoppedWithSite: op.StoppedWithSite, Inherited: op.Inherited, Hooks: op.Hooks, ActionUptime: op.ActionUptime,
			Changes: model.Changes{StorageDown: op.StorageDown, Drivers: op.Drivers, Deleted: op.Deleted, Scaled: op.Scaled},
			Booted:  op.Booted, VirtWasDown: op.VirtWasDown, VirtHeartbeat: op.VirtHeartbeat, Outcome: op.Outcome, Message: op.Message, Times: op.Times,
			Stage: op.Stage, Granted: op.Granted, Cleared: op.Cleared,
		}
	}
	return old
}

func releasedRequests(requests []model.Request) (old []model.Request) {
	for _, r := range requests {
		r.Overrides.WithoutAPI = false
		old = append(old, model.Request{
			Source: r.Source, ID: r.ID, Operation: r.Operation, Detail: r.Detail, Requester: r.Requester, Intent: r.Intent,
			Overrides: r.Overrides, List: r.List, At: r.At,
		})
	}
	return old
}
