package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// pauseAfter keeps a flicker between two watches from undoing a drain.
const pauseAfter = 3 * time.Second

const unexpectedBoot = "the node has booted before it was drained, and that boot has answered the requests"

// noticeBoot answers every request with the boot, whoever caused it: one
// request is at most one reboot.
func (d *decider) noticeBoot() {
	rec := d.rec
	if rec.BootID == d.BootID {
		return
	}
	rec.BootID, rec.BootUp, rec.Interrupted = d.BootID, d.now.Up, false
	u := &rec.Update
	u.Booted = u.State == UpdateActivating || u.State == UpdateActivated
	// A boot neither installs a staged version nor replaces a driver's pod: those ask again.
	rec.Requests = slices.DeleteFunc(rec.Requests, func(r Request) bool { return r.List == updateFeed || r.List == rolloutFeed })
	d.spend(every)

	op := rec.Op
	if op == nil {
		return
	}
	rec.Reboots = append(rec.Reboots[max(0, len(rec.Reboots)-d.Config.RebootCount):], d.now.Wall.UTC())
	d.endPhase(max(0, d.now.Wall.Sub(op.Times.Since)))
	switch {
	case op.Outcome != "":
	case op.Granted:
		op.Outcome = Succeeded
	default:
		op.Outcome, op.Message, rec.Interrupted = Interrupted, unexpectedBoot, true
	}
	op.Stage, op.Booted, op.StorageDown, op.ClockFrom = Returning, true, true, 0
}

// advance moves the operation on by its stage.
func (d *decider) advance() {
	if d.rec.Op == nil {
		d.begin()
	}
	op := d.rec.Op
	if op == nil {
		return
	}
	d.out.Watch = true
	if op.Outcome == "" {
		d.followRequests()
	}
	switch {
	case acting(op):
		d.watchAction()
	case op.Stage == Leaving || op.Stage == Drained && op.Site:
		op.Stage = Leaving
		d.leave()
	case op.Stage != Returning:
		d.pursue()
	}
	if op.Stage == Returning {
		d.comeBack()
	}
	if !d.Cluster.AllSynced || op.Stage == Returning && op.Outcome == "" {
		d.out.Memory.keep(d.Memory, clusterTimer)
	}
	if !d.Cluster.AllSynced {
		d.out.Memory.keep(d.Memory, blockerTimer)
	}
}

// clusterTimer starts the names of timers that go on while the cluster cannot
// be read, and through a pause: a wait that has lapsed must not start afresh.
const clusterTimer = "cluster/"

func (d *decider) begin() {
	_, listed := d.Cluster.Lease.Turns[d.self.Name]
	switch {
	case len(d.rec.Requests) > 0:
		d.rec.Op = &Operation{ID: d.newID(), Stage: Waiting, StartedAt: d.now.Wall.UTC(), ClockFrom: d.now.Up}
	case d.Cluster.SelfSynced && (listed || d.self.CordonedByAgent()):
		// The record is lost, or a write has landed after its operation ended.
		d.rec.Op = &Operation{ID: d.newID(), Kind: ds.Drain, Stage: Returning, StartedAt: d.now.Wall.UTC(), StorageDown: true,
			Outcome: Interrupted, Message: "marks of an operation that is not on record were found, and removed"}
	}
}

func (d *decider) newID() string {
	return strconv.FormatUint(hash(d.BootID, d.self.Name, d.now.Up.String())>>24, 36)
}

func (d *decider) followRequests() {
	op := d.rec.Op
	if len(d.rec.Requests) == 0 {
		op.Stage, op.Outcome = Returning, Withdrawn
		return
	}
	if !acting(op) {
		op.Kind = d.merged()
	}
	// Complete was for a request that has gone or been outranked, so nobody is acting on it.
	if op.Stage == Draining && op.ActedUp == 0 && op.Kind != ds.Shutdown && !d.asked(func(r Request) bool { return r.Operation == ds.Drain }) {
		op.Granted = false
	}
	for _, r := range d.rec.Requests {
		now := published(r)
		if !slices.ContainsFunc(op.Asked, func(o ds.Request) bool {
			return o.Source == now.Source && o.Operation == now.Operation && slices.Equal(o.Overrides, now.Overrides)
		}) {
			op.Asked = append(op.Asked, now)
			if len(now.Overrides) > 0 {
				d.nodeEvent(true, "Overridden", fmt.Sprintf("%s (%s) allows: %s", r.Source, r.Detail, strings.Join(now.Overrides, ", ")))
			}
		}
	}
}

// pursue checks every rule, and drains the node if they all allow it.
func (d *decider) pursue() {
	op := d.rec.Op
	wasDrained := op.Stage == Drained
	held := !op.Cleared && d.blocked(d.checkHolds)
	if wasDrained {
		op.Stage = Draining // until every gate has been found open again
	}
	if !d.readable() {
		d.phase = ds.Checking
		if held {
			d.runClock(false)
		} else if d.skipsDrain() {
			d.conclude(wasDrained, func(string) bool { return true })
		}
		d.checkTimeout()
		return
	}

	// A node that has stopped with its site, but is still on, can also be rebooted.
	stops := (d.staysDown() || op.Site) && len(d.peers) > 0 && d.wholeSiteStops()
	d.site, d.nowhere, op.Site = stops && d.staysDown(), stops || len(d.peers) == 0, stops && op.Site
	d.want.shutdown = d.staysDown() && !held
	job := d.survey()
	stuck := d.needsPerson()
	noRoom := !d.nowhere && d.blocked(d.checkTurn) || d.site && d.blocked(d.checkSiteReady)
	d.runClock(!op.Granted && !held && !noRoom)

	switch {
	case stuck:
		d.standBy(ds.Blocked, TurnBlocked)
	case noRoom:
		d.standBy(ds.WaitingForTurn, TurnWaiting)
	case !d.hasTurn():
		d.phase, d.want.turn = ds.WaitingForTurn, TurnHolding
		d.work(about(ds.KindLease, d.Cluster.Lease.Ref), ds.ReasonQueued, "taking the turn")
	default:
		op.Stage, d.want.turn = Draining, TurnHolding
		if d.drain(job) {
			d.conclude(wasDrained, d.confirm)
		}
	}
	d.checkTimeout()
}

// standBy waits without disturbing. A drain that has begun is undone, so that a
// node that cannot go neither holds the turn nor withholds its capacity.
func (d *decider) standBy(phase ds.Phase, state TurnState) {
	op := d.rec.Op
	d.phase = phase
	switch {
	case op.Stage == Waiting && !d.self.CordonedByAgent():
		d.want.turn = state
		if phase == ds.Blocked && d.lasted("blocked", statusEvery) && d.first("blocked/told") {
			d.nodeEvent(true, "DrainBlocked", describe(mainBlocker(d.out.Status.Blockers)))
		}
	case op.Granted || op.Unfinished && d.self.CordonedByAgent() || d.committed():
		d.want.cordon = true
	case d.lasted("pause", pauseAfter):
		op.Stage = Returning
		d.runClock(false)
		d.nodeEvent(false, "DrainPaused", "the node goes back to work until this clears: "+describe(mainBlocker(d.out.Status.Blockers)))
	}
}

// readable reports whether everything about the cluster is known, and otherwise says what is not.
func (d *decider) readable() bool {
	if !d.Cluster.AllSynced {
		d.reportGaps()
		return false
	}
	if d.self.UID == "" {
		d.wait(aboutNode(d.self.Name), ds.ReasonNodeNotFound, "the cluster has no Node of this name",
			"wait for the kubelet to register, or correct the key node")
		return false
	}
	return true
}

func (d *decider) reportGaps() {
	api := about(ds.KindAPI, apiRef())
	if cause := d.readFailure(); cause != "" {
		d.wait(api, ds.ReasonReadFailed, cause, "it is tried again by itself; zedkube doctor checks access to the API")
	} else {
		d.work(api, ds.ReasonReading, "reading the cluster")
	}
}

func (d *decider) readFailure() string {
	failed := slices.DeleteFunc(slices.Clone(d.Cluster.Unsynced), func(g Unsynced) bool { return g.Err == "" })
	switch len(failed) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("cannot read %s: %s", failed[0].Resource, failed[0].Err)
	}
	return fmt.Sprintf("cannot read %s and %d more: %s", failed[0].Resource, len(failed)-1, failed[0].Err)
}

// skipsDrain is EVE's way out when Kubernetes is dead and only a reboot may
// bring it back. It is off unless the controller sets its config item.
func (d *decider) skipsDrain() bool {
	after := d.items().SkipAfter
	fromEVE := func(r Request) bool { return r.Requester != 0 || strings.HasPrefix(r.Source, "controller/") }
	if after == 0 || !d.Cluster.APIUnreachable || !d.asked(fromEVE) || !d.lasted("unreachable", after) {
		return false
	}
	d.out.Status.Blockers = nil
	d.warn(about(ds.KindAPI, apiRef()), ds.ReasonReadFailed, "the drain is skipped, since the API has been away for "+short(after),
		"unset the config item drain.skip.k8sapinotreachable.timeout to wait instead")
	return true
}

// runClock starts or stops the clock of drain.timeout. It stands while the
// node waits for the calendar, a hold or its turn, which may rightly take days.
func (d *decider) runClock(run bool) {
	switch op := d.rec.Op; {
	case run && op.ClockFrom == 0:
		op.ClockFrom = d.now.Up
	case !run && op.ClockFrom != 0:
		op.Used, op.ClockFrom = op.Used+d.now.Up-op.ClockFrom, 0
	}
}

func (d *decider) checkTimeout() {
	op, limit := d.rec.Op, d.items().DrainTimeout
	if op.Granted || op.Stage == Returning || op.ClockFrom == 0 || d.committed() || !d.passed(op.ClockFrom+limit-op.Used) {
		return
	}
	d.out.Steps = nil
	d.fail(ds.ReasonTimedOut, fmt.Sprintf("not drained within %s: %s", short(limit), describe(mainBlocker(d.out.Status.Blockers))))
}

// fail gives the operation up. It is backed out in the same Decision.
func (d *decider) fail(reason ds.Reason, message string) {
	op := d.rec.Op
	if op.Kind == ds.Update {
		d.rec.Update.State = UpdateFailed
	}
	op.Stage, op.Outcome, op.Message, op.Drivers = Returning, Failed, clip(message), nil
	d.rec.Failure = &Failure{Requests: d.spend(every), Cordoned: op.Cordoned,
		Failure: ds.Failure{Reason: reason, Message: op.Message, At: d.now.Wall.UTC()}}
	d.nodeEvent(true, "DrainFailed", message)
}
