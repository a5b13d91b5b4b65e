// Package gate holds the rules that say whether the node may go. A gate takes
// Facts and returns a verdict, and some return the work that they have found. No
// gate is given the record or a way to take a step: all that it keeps is its timers.
package gate

import (
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Gate is a rule that finds no work. While its verdict is not open, the node takes
// no turn and no cordon, and moves nothing. If it is closed, a drain that has begun pauses.
type Gate struct {
	Name  string
	Check func(Facts) rule.Verdict
}

// hostHolds and clusterHolds are reasons not to go that have nothing to do with
// the drain, and may rightly last for days. One that is closed stops the clock of
// drain.timeout, but does not take back a Complete. hostHolds also apply without the API.
func hostHolds() []Gate {
	return []Gate{
		{"configuration", configuration},
		{"maintenance windows", windows},
		{"reboot limit", rebootLimit},
		{"inhibitors", inhibitors},
	}
}

func clusterHolds() []Gate {
	return []Gate{
		{"alerts", alerts},
		{"hold annotations", holdAnnotations},
		{"pods that must finish", mustFinish},
	}
}

// preconditions must be open up to the action itself. drain.timeout runs while one is closed.
func preconditions() []Gate {
	return []Gate{
		{"record", RecordWritable},
		{"stalls", steppedAside},
		{"retirement", retirement},
		{"beforeDrain hook", beforeDrainHook},
	}
}

// Report is what all the gates say.
type Report struct {
	Holds         rule.Verdict
	Preconditions rule.Verdict
	// Workloads is about storage, VMs and pods. The drain starts unless one of
	// them needs a person, and waits for the rest as it goes.
	Workloads rule.Verdict
	Turn      rule.Verdict
	// YieldsToOthers is set while the node holds back, for a limited time, for nodes that come first or are about to join the queue.
	YieldsToOthers bool

	Mode Mode
	Work Work
	// Memory is for the next Check.
	Memory Memory
}

// Check evaluates every gate but the HostHolds, whose verdict it is given. The whole cluster must be synced.
func Check(f Facts, hostHolds rule.Verdict) Report {
	r := Report{Mode: modeOf(f), Holds: rule.All(hostHolds)}
	if f.holdsApply() {
		r.Holds.Add(checkAll(f, clusterHolds()))
	}
	r.Preconditions = checkAll(f, preconditions())
	r.Work, r.Memory, r.Workloads = survey(f, r.Mode)
	turns := turn(f, r.Mode)
	r.Turn = turns.verdict
	r.Work.OrphanTurns = turns.orphans
	r.YieldsToOthers = turns.leftForOthers
	if readiness := r.Readiness(); readiness == NoRoom || readiness == Clear {
		arrivals := lighterArrivals(f, r.Mode)
		r.Turn.Add(arrivals)
		r.YieldsToOthers = r.YieldsToOthers || !arrivals.IsOpen()
	}
	return r
}

// HostHolds evaluates the holds that need no API.
func HostHolds(f Facts) rule.Verdict {
	if !f.holdsApply() {
		return rule.Open()
	}
	return checkAll(f, hostHolds())
}

func checkAll(f Facts, gates []Gate) rule.Verdict {
	all := rule.Open()
	for _, gate := range gates {
		v := gate.Check(f)
		if v.IsUnknown() && len(v.Blockers()) == 0 {
			v.Unknown(rule.Node(f.Cluster.Self.Name), ds.ReasonUndecided, "the gate for "+gate.Name+" has given no verdict", "report this as a bug")
		}
		all.Add(v)
	}
	return all
}

// Readiness is what a Report comes to.
type Readiness int

// The degrees of readiness.
const (
	Unknown Readiness = iota // some fact is missing
	Blocked                  // a person or the calendar is needed
	NoRoom                   // the site cannot spare this node now
	Clear                    // the node may take its turn, and be drained
)

// Readiness sums the report up.
func (r Report) Readiness() Readiness {
	all := r.Verdict()
	switch {
	case all.NeedsPerson():
		return Blocked
	case all.IsUnknown():
		return Unknown
	case !r.Holds.IsOpen() || !r.Preconditions.IsOpen():
		return Blocked
	case !r.Turn.IsOpen():
		return NoRoom
	}
	return Clear
}

// StopsTimeout reports whether the node waits for a hold or for its turn. Either may rightly take days.
func (r Report) StopsTimeout() bool { return r.Holds.IsClosed() || r.Turn.IsClosed() }

// Verdict has the blockers and warnings of every gate.
func (r Report) Verdict() rule.Verdict {
	return rule.All(r.Holds, r.Preconditions, r.Workloads, r.Turn)
}
