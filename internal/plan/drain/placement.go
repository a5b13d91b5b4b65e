package drain

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
)

// placement is how the VMIs are spread over the nodes, for choosing where the next one goes.
// The choice is only a preference: the scheduler has the last word.
type placement struct {
	turns map[string]model.Turn
	vmis  map[string]int // by node
	// room is the memory that each node's VMIs leave. It is too generous, since an agent does not watch
	// its peers' pods, and a VMI counts at its target only once the watch shows which node that is.
	room map[string]int64
}

func (d *drainer) newPlacement() placement {
	p := placement{turns: d.Cluster.Lease.Turns, vmis: map[string]int{}, room: map[string]int64{}}
	byHostname := map[string]string{}
	for name, node := range d.Nodes {
		p.room[name] = cmp.Or(node.Allocatable.Memory, math.MaxInt64)
		if node.Hostname() != "" {
			byHostname[node.Hostname()] = name
		}
	}
	destinations := map[model.Ref]string{}
	for _, m := range d.Cluster.KubeVirt.Migrations {
		if m.InFlight() {
			destinations[m.VMI()] = cmp.Or(m.Target, byHostname[m.Hostname])
		}
	}
	for _, vmi := range d.Cluster.KubeVirt.VMIs {
		p.add(cmp.Or(destinations[vmi.Ref], vmi.Node), vmi)
	}
	return p
}

func (p placement) add(node string, vmi model.VMI) {
	p.vmis[node]++
	p.room[node] -= vmi.MemoryRequest
}

// preferredTarget picks the emptiest node that leaves room for the later moves, and that is not waiting
// for its own turn, so that a roll does not move the VMI again. It returns "" if all are alike.
func (p placement) preferredTarget(move gate.Move, later []gate.Move) string {
	largestFirst := func(a, b gate.Move) int { return cmp.Compare(b.VMI.MemoryRequest, a.VMI.MemoryRequest) }
	later = slices.SortedStableFunc(slices.Values(later), largestFirst)
	best := narrow(move.Targets, func(node string) bool { return p.room[node] >= move.VMI.MemoryRequest })
	best = narrow(best, func(node string) bool { return p.leavesRoom(node, move, later) })
	best = narrow(best, p.stays)
	if len(best) == len(move.Targets) {
		return ""
	}
	return slices.MinFunc(best, func(a, b string) int { return cmp.Compare(p.vmis[a], p.vmis[b]) })
}

// narrow returns the nodes that pass the test, or all of them if none does.
func narrow(nodes []string, passes func(string) bool) []string {
	if !slices.ContainsFunc(nodes, passes) {
		return nodes
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return !passes(node) })
}

func (p placement) stays(node string) bool {
	turn, listed := p.turns[node]
	return !listed || turn.State == model.TurnReturning
}

// leavesRoom reports whether the later moves all fit once this one has gone to that node.
// It tries each in turn on the fullest node that holds it.
func (p placement) leavesRoom(node string, move gate.Move, later []gate.Move) bool {
	room := maps.Clone(p.room)
	room[node] -= move.VMI.MemoryRequest
	for _, next := range later {
		roomy := slices.DeleteFunc(slices.Clone(next.Targets), func(name string) bool { return room[name] < next.VMI.MemoryRequest })
		if len(roomy) == 0 {
			return false
		}
		fullest := slices.MinFunc(roomy, func(a, b string) int { return cmp.Compare(room[a], room[b]) })
		room[fullest] -= next.VMI.MemoryRequest
	}
	return true
}
