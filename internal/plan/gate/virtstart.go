package gate

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// virtStartTimeout is longer than the gap between two reports of virt-handler, which is up to 132 s.
const virtStartTimeout = 3 * time.Minute

type virtStarting struct {
	rule.Condition
	uid string
}

// stopUnlessEarly stops a VMI that cannot move, but first waits, within a limit, if it only cannot move yet.
func (g *vmGate) stopUnlessEarly(vmi model.VMI, bound bool, why string) rule.Verdict {
	awaited := g.whatMayLetItMove(vmi)
	if awaited == "" || g.Clock.Lasted(virtStarting{uid: vmi.UID}, virtStartTimeout) {
		return g.planStop(vmi, bound, why)
	}
	g.work.Unsettled++
	v := rule.Open()
	v.Wait(rule.About(ds.KindVM, vmi.Ref), ds.ReasonNoTarget, awaited, "wait; it is stopped if it still cannot move after "+phrase.Duration(virtStartTimeout))
	v.Allow(virtStartTimeout)
	return v
}

// whatMayLetItMove names what KubeVirt has yet to do before the VMI could move, or returns "".
func (g *vmGate) whatMayLetItMove(vmi model.VMI) string {
	if vmi.Unassessed {
		return "KubeVirt has not said yet whether it can be migrated"
	}
	if !vmi.Migratable || slices.ContainsFunc(vmi.FeasibleNodes, g.takesVMs) {
		return ""
	}
	for _, name := range slices.Concat(vmi.FeasibleNodes, vmi.AwaitedNodes) {
		peer := g.Nodes[name]
		isReturning := g.TurnOf(name).State == model.TurnReturning
		if peer.Ready && (isReturning || !peer.Unschedulable && !g.TurnOf(name).OnItsWayOut()) {
			return name + " could take it once KubeVirt and its devices are ready there"
		}
	}
	return ""
}
