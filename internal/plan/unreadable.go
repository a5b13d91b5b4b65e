package plan

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// knowsEnough reports whether what the current state's handler goes by has been read.
func (m *machine) knowsEnough() bool {
	switch {
	case m.traits().needs == nothing:
		return true
	case m.traits().needs == nodesAndLease:
		return m.identity == rule.NodeOwn && m.cluster.PeersSynced
	case m.isReturning() && !m.mustRestore() && !m.inLease(): // there is nothing to undo
		return true
	}
	return m.knowsCluster()
}

func (m *machine) knowsCluster() bool { return m.identity == rule.NodeOwn && m.cluster.AllSynced }

// whileUnreadable stands in for the handler of every state that does not know
// enough. Unknown is unsafe, so it waits, unless that has been explicitly allowed otherwise.
func (m *machine) whileUnreadable() (activity, trigger) {
	if m.accepts(unreadable) {
		return activity{}, unreadable
	}
	if m.isIn(model.Leaving) && m.siteHasTakenAPI(m.cluster.APIUnreachable) {
		return m.leavingWithoutAPI()
	}

	a := m.newActivity(ds.Checking)
	switch {
	case m.isReturning():
		a = m.returningActivity()
		a.stalled = m.isCutOff()
		if !m.isCutOff() && drain.MayUncordonWhileReading(m.facts()) && !update.BarsReturnToWork(m.update()) {
			a.cordon = liftCordon
		}
	case m.isIn(model.Leaving):
		a = m.leavingActivity()
	case m.identity == rule.NodeForeign:
		a.phase = ds.Blocked
	}
	a.verdict.Add(m.whyUnreadable())
	if len(m.requests()) == 0 {
		return a, stay
	}

	holds := m.hostHolds()
	host := m.checkHost(holds)
	a.verdict.Add(host)
	// A queued node that reads the cluster again is still waiting for its turn, which does not count.
	rechecksFromQueue := m.isInQueue() && m.readFailure() == ""
	a.stopsTimeout = holds.IsClosed() || m.waitsOnlyToSkip(host) || rechecksFromQueue
	if host.IsOpen() && m.skipIsDue() {
		return a, skipDue
	}
	a.verdict.Add(m.outrankedSkips())
	return a, stay
}

// isCutOff tells a fault from what passes by itself: a first read that is under
// way, or a Node that lags just after a boot.
func (m *machine) isCutOff() bool {
	return m.readFailure() != "" || m.nodeVerdict.IsClosed() && m.identity != rule.NodeLagging
}

func (m *machine) whyUnreadable() rule.Verdict {
	v := rule.Open()
	if m.nodeVerdict.IsClosed() {
		v.Add(m.nodeVerdict)
	}
	if cause := m.readFailure(); cause != "" {
		v.Wait(rule.API(), ds.ReasonReadFailed, cause, m.readRemedy())
	}
	if v.IsOpen() {
		v.InProgress(rule.API(), ds.ReasonReading, "reading the cluster")
	}
	return v
}

// readRemedy offers --without-api only where it may be the way out: for a reboot
// or shutdown that waits while no API server answers.
func (m *machine) readRemedy() string {
	const retried = "it is tried again by itself; zedkube doctor checks the kubeconfig and access to the API"
	permission, found := m.permissionToSkip()
	if found && update.IsRollingBack(m.update()) { // a cancel would strand the node
		return "wait: if this goes on, the rollback's reboot goes ahead undrained within " + phrase.Duration(permission.after)
	}
	if found {
		return "if this goes on, the drain is skipped within " + phrase.Duration(permission.after) + "; zedkube cancel stops that"
	}
	operation := m.requests().Operation()
	if m.cluster.APIUnreachable && (operation == ds.Reboot || operation == ds.Shutdown) {
		return retried + "; zedkube " + string(operation) + " --without-api goes on undrained"
	}
	return retried
}

// readFailure says which read of the cluster fails, or "" if none does.
func (m *machine) readFailure() string {
	failures := slices.DeleteFunc(slices.Clone(m.cluster.Unsynced), func(u model.Unsynced) bool { return u.Err == "" })
	switch len(failures) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("cannot read %s: %s", failures[0].Resource, failures[0].Err)
	}
	return fmt.Sprintf("cannot read %s and %s: %s", failures[0].Resource, phrase.Count(len(failures)-1, "other resource", "other resources"), failures[0].Err)
}
