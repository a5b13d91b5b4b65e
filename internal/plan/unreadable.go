package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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
	if lead := m.requests().Lead(); m.cluster.APIUnreachable && lead.MayGoWithoutAPI() {
		return retried + "; zedkube " + string(lead.Operation) + " --without-api goes on undrained"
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

// withoutAPIAfter is how long --without-api gives an API that may only be starting.
const withoutAPIAfter = 10 * time.Second

// skipPermission is someone's word that the operation may go ahead undrained.
type skipPermission struct {
	after time.Duration // how long the API must have failed
	cause string
}

// permissionToSkip returns the permission that covers the way in which the API fails now, if there is one.
func (m *machine) permissionToSkip() (permission skipPermission, found bool) {
	if m.identity == rule.NodeForeign { // enough can be read to know that something else is wrong
		return skipPermission{}, false
	}
	if m.requests().Demand().Overrides.WithoutAPI && m.readFailure() != "" {
		return skipPermission{withoutAPIAfter, "the API cannot be read, and --without-api allows going on"}, true
	}
	// EVE's way out when Kubernetes is dead and only a reboot may bring it back.
	after := cmp.Or(m.ledger.Device.Items.SkipAfter, m.in.Items.SkipAfter)
	if after > 0 && m.cluster.APIUnreachable && m.requests().ServesEVE() {
		cause := "no API server has answered for " + phrase.Duration(after) + ", and the config item drain.skip.k8sapinotreachable.timeout allows going on"
		return skipPermission{after, cause}, true
	}
	return skipPermission{}, false
}

// waitsOnlyToSkip is true for the seconds before --without-api takes effect. The
// timeout, which an earlier request may have nearly used up, must not strike in them.
func (m *machine) waitsOnlyToSkip(host rule.Verdict) bool {
	_, permitted := m.permissionToSkip()
	return permitted && host.IsOpen() && m.requests().Demand().Overrides.WithoutAPI
}

type skipPermitted struct{ rule.Condition }

func (m *machine) skipIsDue() bool {
	permission, found := m.permissionToSkip()
	return found && m.clock(agentTimers).Lasted(skipPermitted{}, permission.after)
}

// outrankedSkips warns of each --without-api that does nothing, because the node is to do something else.
func (m *machine) outrankedSkips() rule.Verdict {
	v := rule.Open()
	merged := m.requests().Lead()
	for _, r := range m.requests() {
		if r.Overrides.WithoutAPI && r.Kind != merged.Kind {
			v.Warn(rule.Named(ds.KindSource, r.Source), ds.ReasonBadInput,
				fmt.Sprintf("--without-api was given for a %s, and does not cover the pending %s", r.Kind.Name(), merged.Kind.Name()), "zedkube cancel, and then ask again")
		}
	}
	return v
}

// skipping does what needs no API: the beforeAction hook, an update's activation and the action.
func (m *machine) skipping() (activity, trigger) {
	a := m.newActivity(ds.Confirming)
	if m.cluster.AllSynced {
		return a, m.endOfSkip()
	}
	if m.readFailure() == "" { // the agent has restarted, and its first read may yet succeed
		a.phase = ds.Checking
		a.verdict.Add(m.whyUnreadable())
		return a, stay
	}
	_, permitted := m.permissionToSkip()
	if !permitted || !m.checkHost(m.hostHolds()).IsOpen() {
		return a, m.endOfSkip()
	}

	if t := m.prepare(&a); t != stay || !a.verdict.IsOpen() {
		return a, t
	}
	a.verdict.Add(m.mayAnswer())
	if !a.verdict.IsOpen() {
		return a, stay
	}
	return m.actOrAnswer(a)
}

func (m *machine) endOfSkip() trigger {
	if m.mayBeActing() {
		return skipEndedAfterComplete
	}
	return skipEnded
}
