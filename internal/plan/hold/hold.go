// Package hold has the gates that say "not now", whatever runs on the node.
package hold

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// gate is a rule that finds no work. While its verdict is not open, the node takes
// no turn and no cordon, and moves nothing. If it is closed, a drain that has begun pauses.
type gate struct {
	Name  string
	Check func(rule.Facts) rule.Verdict
}

// hostHolds and clusterHolds are reasons not to go that have nothing to do with
// the drain, and may rightly last for days. One that is closed stops the clock of
// drain.timeout, but does not take back a Complete. hostHolds also apply without the API.
func hostHolds() []gate {
	return []gate{
		{"configuration", configuration},
		{"maintenance windows", windows},
		{"reboot limit", rebootLimit},
		{"inhibitors", inhibitors},
	}
}

func clusterHolds() []gate {
	return []gate{
		{"alerts", alerts},
		{"hold annotations", holdAnnotations},
		{"pods that must finish", mustFinish},
	}
}

// preconditions must be open up to the action itself. drain.timeout runs while one is closed.
func preconditions() []gate {
	return []gate{
		{"record", RecordWritable},
		{"stalls", steppedAside},
		{"beforeDrain hook", beforeDrainHook},
	}
}

// OnHost evaluates the holds that need no API.
func OnHost(f rule.Facts) rule.Verdict { return checkHolds(f, hostHolds()) }

// InCluster evaluates the other holds.
func InCluster(f rule.Facts) rule.Verdict { return checkHolds(f, clusterHolds()) }

// Preconditions evaluates the preconditions.
func Preconditions(f rule.Facts) rule.Verdict { return checkAll(f, preconditions()) }

// checkHolds is open once somebody may be acting: a requester that has been
// answered, a command that the agent started before its own restart, or the peers of a stopped site.
func checkHolds(f rule.Facts, gates []gate) rule.Verdict {
	siteIsGoingDown := f.Op.State == model.Leaving && f.Demand.StaysDown
	if !f.Demand.Unanswered || f.Op.ActionUptime != 0 || siteIsGoingDown {
		return rule.Open()
	}
	return checkAll(f, gates)
}

func checkAll(f rule.Facts, gates []gate) rule.Verdict {
	all := rule.Open()
	for _, g := range gates {
		v := g.Check(f)
		if v.IsUnknown() && len(v.Blockers()) == 0 {
			v.Unknown(rule.Node(f.Cluster.Self.Name), ds.ReasonUndecided, "the gate for "+g.Name+" has given no verdict", "report this as a bug")
		}
		all.Add(v)
	}
	return all
}

// RecordWritable is closed while the record cannot be written, since a crash
// would then strand whatever was started. A Complete that stands starts nothing.
func RecordWritable(f rule.Facts) rule.Verdict {
	if f.Complete {
		return rule.Open()
	}
	return SaveFailure(f.SaveErr)
}

// SaveFailure is closed if there is an error from writing the record.
func SaveFailure(saveErr string) rule.Verdict {
	v := rule.Open()
	if saveErr != "" {
		v.Block(rule.Named(ds.KindFile, "stateDir"), ds.ReasonStateUnwritten,
			"the record cannot be written: "+saveErr, "free some space in stateDir, or make it writable")
	}
	return v
}

// steppedAside is closed between two tries of a drain that has stalled.
func steppedAside(f rule.Facts) rule.Verdict {
	v := rule.Open()
	stall := f.Op.Stall
	if f.Clock.Passed(stall.RetryUptime) {
		return v
	}
	cause := stall.Blocker
	remedy := cause.Remedy
	if cause.Needs == ds.NeedsWork {
		remedy = "see the events of this " + string(cause.Kind)
	}
	message := fmt.Sprintf("the drain has made no progress and has stepped aside %s; the next try is at %s, or on zedkube retry: %s: %s",
		phrase.Count(stall.Count, "time", "times"), phrase.Time(stall.RetryAt), cause.Reason, cause.Message)
	v.Block(rule.About(cause.Kind, model.Ref{Namespace: cause.Namespace, Name: cause.Name}), ds.ReasonStalled, message, remedy)
	return v
}

// beforeDrainHook is closed between two tries of a failing beforeDrain hook, so
// that the node gives its turn back meanwhile.
func beforeDrainHook(f rule.Facts) rule.Verdict {
	v := rule.Open()
	last := f.LastAttempt(model.Run{Command: model.RunBeforeDrain})
	if !f.Op.HookDue(model.RunBeforeDrain, f.Config) || !last.Failed() || last.Running {
		return v
	}
	if !f.Clock.Passed(last.Ended + rule.Backoff(last.Failures, time.Second, model.HookRetry)) {
		v.Block(rule.Named(ds.KindHook, string(model.RunBeforeDrain)), ds.ReasonHookFailed, last.Err,
			"it is tried again by itself; correct the hook, or what it checks")
	}
	return v
}
