package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// checkCapacity names the VMIs that the peers have no room for, where their room is known,
// which is only in a preview. It places the largest first, each on the fullest node that holds it.
func (g *vmGate) checkCapacity() rule.Verdict {
	if g.Demand.Overrides.StopVMs { // one that cannot move is stopped
		return rule.Open()
	}
	free := map[string]model.Resources{}
	for _, peer := range g.Cluster.Peers {
		if peer.Free != nil {
			free[peer.Name] = *peer.Free
		}
	}
	requestsOf := func(move Move) model.Resources { return g.launchers[move.VMI.UID].Requests }
	largestFirst := func(a, b Move) int { return compareResources(requestsOf(b), requestsOf(a)) }

	v := rule.Open()
	for _, move := range slices.SortedStableFunc(slices.Values(g.work.Migrate), largestFirst) {
		_, alreadyCounted := move.Migrations.InFlight()
		roomUnknown := slices.ContainsFunc(move.Targets, func(name string) bool { return g.Nodes[name].Free == nil })
		if alreadyCounted || roomUnknown {
			continue
		}
		needed := requestsOf(move)
		roomy := slices.DeleteFunc(slices.Clone(move.Targets), func(name string) bool { return !free[name].Covers(needed) })
		if len(roomy) == 0 {
			v.Add(noCapacity(move, needed, free))
			continue
		}
		fullest := slices.MinFunc(roomy, func(a, b string) int { return compareResources(free[a], free[b]) })
		free[fullest] = free[fullest].Minus(needed)
	}
	return v
}

func compareResources(a, b model.Resources) int {
	return cmp.Or(cmp.Compare(a.Memory, b.Memory), cmp.Compare(a.MilliCPU, b.MilliCPU))
}

func noCapacity(move Move, needed model.Resources, free map[string]model.Resources) rule.Verdict {
	var left []string
	for _, name := range move.Targets {
		left = append(left, name+" would have "+describeResources(free[name]))
	}
	v := rule.Open()
	v.Wait(rule.About(ds.KindVM, move.VMI.Ref), ds.ReasonNoCapacity,
		fmt.Sprintf("it requests %s, and no node has that much left: %s", describeResources(needed), strings.Join(left, ", ")),
		"make room on one of them, or ask with --stop-vms")
	return v
}

func describeResources(r model.Resources) string {
	return fmt.Sprintf("%g CPUs and %d MiB", float64(max(r.MilliCPU, 0))/1000, max(r.Memory, 0)>>20)
}
