// Package plan holds every decision of the agent. Decide does no I/O and reads
// no clock, so the agent, its preview and the simulation all run the same rules.
package plan

import (
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Decision is what to record, publish and do, in that order.
type Decision struct {
	Record Record
	Save   bool // Record has changed in a way that must reach the disk
	Memory Memory

	Status ds.DrainStatus
	EVE    ds.NodeDrainStatus
	// Refusals has, for each of Snapshot.Commands, why it is refused or "".
	Refusals []string
	Forecast []Item
	Events   []Event
	Finished *Summary

	Steps []Step
	Watch bool // the whole cluster is needed
	// WatchAlerts is set while Snapshot.Alerts is needed.
	WatchAlerts bool
	// ForcedSpent is set when Snapshot.Forced has been used up, and must be forgotten.
	ForcedSpent bool
	Resync      bool          // the watches seem to be behind: read everything again
	Confirm     string        // the Version of the fresh read that is awaited
	Wake        time.Duration // decide again after this long; 0: only on a change
}

// decider is the working state of one call of Decide.
type decider struct {
	*Snapshot
	now  Time
	self Node
	rec  *Record
	out  Decision

	phase ds.Phase
	want  wishes
	// nowhere is set when there is no node to drain to, and site when that is
	// because the whole site shuts down.
	nowhere, site bool
	usedFresh     bool
	backAtWork    bool // only the turn is still held
	peers         map[string]Node
	budgets       map[string][]Budget // by namespace
}

// wishes are what this node's Node and its entry in the Lease should look like.
// Rules state them, and one step each makes them true.
type wishes struct {
	cordon, uncordon bool
	turn             TurnState // empty: leave the entry as it is
	dropTurn         bool
	shutdown         bool
	halted           []string
	liftGuard        bool
}

// Decide returns what follows from the snapshot at that time.
func Decide(s Snapshot, now Time) Decision {
	d := &decider{Snapshot: &s, now: now, self: s.Cluster.Self, phase: ds.Idle, peers: make(map[string]Node, len(s.Cluster.Peers))}
	d.out.Record, d.out.Memory = clone(s.Record), newMemory()
	d.rec = &d.out.Record
	for _, peer := range s.Cluster.Peers {
		d.peers[peer.Name] = peer
	}

	d.noticeBoot()
	d.accept()
	d.advance()
	d.setGuard()
	d.writeTurn()
	d.report()
	d.markNode()

	// A fresh read that did not bear the watches out shows that they are behind.
	d.out.Resync = d.out.Resync || s.Cluster.Fresh && !d.usedFresh
	d.out.WatchAlerts = d.rec.Op != nil && d.rec.Op.Stage == Waiting
	d.out.ForcedSpent = d.out.Finished != nil
	d.out.Save = differs(*d.rec, s.Record)
	return d.out
}

// Commit is Decide with the record written ahead. If that fails, the Decision
// is one that knows it, and so starts nothing that a crash could strand.
func Commit(s Snapshot, now Time, save func(Record) error) (d Decision, unsaved string) {
	behind := s.Unsaved != ""
	s.Unsaved = ""
	if d = Decide(s, now); !d.Save && !behind {
		return d, ""
	}
	if err := save(d.Record); err != nil {
		s.Unsaved = err.Error()
		return Decide(s, now), s.Unsaved
	}
	return d, ""
}

// passed reports whether that uptime has come, and otherwise asks to be woken then.
func (d *decider) passed(at time.Duration) bool {
	if d.now.Up >= at {
		return true
	}
	d.wakeIn(at - d.now.Up)
	return false
}

func (d *decider) wakeIn(delay time.Duration) {
	if delay > 0 && (d.out.Wake == 0 || delay < d.out.Wake) {
		d.out.Wake = delay
	}
}

// since returns when the condition of that name began, given that it holds now.
func (d *decider) since(name string) Time {
	at, known := d.Memory.since[name]
	if !known {
		at = d.now
	}
	d.out.Memory.since[name] = at
	return at
}

// lasted reports whether the condition of that name has held for so long.
func (d *decider) lasted(name string, period time.Duration) bool {
	return d.passed(d.since(name).Up + period)
}

// first reports whether the condition of that name is new.
func (d *decider) first(name string) bool {
	_, known := d.Memory.since[name]
	d.since(name)
	return !known
}

func (d *decider) nodeEvent(warning bool, reason, message string) {
	d.out.Events = append(d.out.Events, Event{Kind: ds.KindNode, Ref: Ref{Name: d.self.Name}, UID: d.self.UID,
		Warning: warning, Reason: reason, Message: clip(message)})
}

func (d *decider) vmEvent(vm VMI, warning bool, reason, message string) {
	d.out.Events = append(d.out.Events, Event{Kind: ds.KindVM, Ref: vm.Ref, UID: vm.UID, Warning: warning, Reason: reason, Message: clip(message)})
}
