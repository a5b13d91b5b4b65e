package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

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

	a.verdict.Add(a.queue.RunHook(model.RunBeforeAction, m.in.Config, m.record.Op))
	if !a.verdict.IsOpen() {
		return a, stay
	}
	activation, t := m.activateUpdate(a.queue)
	if t != stay {
		return a, t
	}
	a.verdict.Add(activation)
	if !a.verdict.IsOpen() {
		return a, stay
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
