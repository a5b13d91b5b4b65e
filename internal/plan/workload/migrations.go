package workload

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Migrations is the migrations of one VMI. Those of this operation are numbered,
// under a name that follows from the operation and the VMI, so that a creation
// whose reply was lost cannot start a second migration.
type Migrations struct {
	All    []model.Migration
	vmi    model.Ref
	prefix string
}

func newMigrations(operationID string, vmi model.VMI, all []model.Migration) Migrations {
	prefix := "zedkube-" + strconv.FormatUint(rule.Hash(operationID, vmi.UID)>>12, 36) + "-"
	return Migrations{All: all, vmi: vmi.Ref, prefix: prefix}
}

// OfThisTry reports whether this operation has created the migration.
func (ms Migrations) OfThisTry(m model.Migration) bool { return strings.HasPrefix(m.Name, ms.prefix) }

// InFlight returns a migration that has not ended, whoever created it.
func (ms Migrations) InFlight() (migration model.Migration, found bool) {
	for _, m := range ms.All {
		if m.InFlight() {
			return m, true
		}
	}
	return model.Migration{}, false
}

// Next is the action that creates the next migration.
func (ms Migrations) Next() model.Migrate {
	number := ms.highest(func(model.Migration) bool { return true }) + 1
	return model.Migrate{Ref: ms.numbered(number), VMIName: ms.vmi.Name}
}

// Failures goes by the number in the name, since KubeVirt keeps only five finished migrations.
func (ms Migrations) Failures() int { return ms.highest(model.Migration.Failed) }

// LastFailure returns the latest of this operation's migrations that has failed, or the zero value.
func (ms Migrations) LastFailure() model.Migration {
	last, _ := rule.Find(ms.All, ms.numbered(ms.Failures()))
	return last
}

func (ms Migrations) numbered(number int) model.Ref {
	return model.Ref{Namespace: ms.vmi.Namespace, Name: ms.prefix + strconv.Itoa(number)}
}

func (ms Migrations) highest(which func(model.Migration) bool) (highest int) {
	for _, m := range ms.All {
		number, err := strconv.Atoi(strings.TrimPrefix(m.Name, ms.prefix))
		if err == nil && ms.OfThisTry(m) && which(m) {
			highest = max(highest, number)
		}
	}
	return highest
}

// migrationProgress is an open verdict that lets each migration which copies memory run to its end or its
// limit, whoever created it. KubeVirt times out neither the phases before that, nor an abort.
func (f *node) migrationProgress(migrations []model.Migration) rule.Verdict {
	v := rule.Open()
	for _, m := range migrations {
		subject := rule.About(ds.KindVM, m.VMI())
		switch {
		case m.Succeeded():
			v.Reached(subject, m.UID, 1)
		case m.Phase == "Running" && !m.Deleting && !f.migrationIsOverdue(m):
			v.Running(subject, m.UID)
		case m.InFlight() && m.Scheduled() && m.Phase != "Running":
			v.Reached(subject, "scheduled", 1)
		}
	}
	return v
}

// kubeVirtTimeout is KubeVirt's default for both completionTimeoutPerGiB and progressTimeout.
const kubeVirtTimeout = 150 * time.Second

type migrationRunning rule.Each[string]

// migrationIsOverdue reports whether a migration has copied memory for longer than migrationLimit.
func (f *node) migrationIsOverdue(m model.Migration) bool {
	return m.Phase == "Running" && f.Clock.Lasted(migrationRunning{Of: m.UID}, f.migrationLimit(m))
}

// migrationLimit is how long a migration may copy memory. KubeVirt allows a time for each GiB. After that it aborts,
// or goes on with the guest paused or in post-copy, which gets as long again here. What outlasts both has hung.
func (f *node) migrationLimit(m model.Migration) time.Duration {
	vmi := cmp.Or(f.Cluster.KubeVirt.VMI(m.VMI()), &model.VMI{})
	gibibytes := time.Duration(max(1, (vmi.Memory+1<<30-1)>>30))
	timeouts := vmi.MigrationTimeouts
	return 2*gibibytes*cmp.Or(timeouts.PerGiB, kubeVirtTimeout) + cmp.Or(timeouts.Progress, kubeVirtTimeout)
}

// obstacleTo says why the migration has no running target pod, or "" if nothing is known to be wrong.
func obstacleTo(m model.Migration) string {
	switch {
	case m.HeldFor != "" && m.Pending():
		return "KubeVirt holds its migration, and waits for " + string(m.HeldFor)
	case m.OverQuota && m.Pending():
		return "a ResourceQuota of its namespace has no room for a second launcher"
	case m.Unschedulable != "":
		return "no node takes its new launcher: " + m.Unschedulable
	}
	return ""
}

type lastObstacle string

// lastObstacle keeps the scheduler's reason, which goes with the target pod when the migration fails.
func (s *surveyor) lastObstacle(vmi model.VMI, migrations Migrations) string {
	obstacle := rule.Recall[lastObstacle](s.Clock, vmi.UID)
	if m, inFlight := migrations.InFlight(); inFlight && (m.Scheduled() || obstacleTo(m) != "") {
		obstacle = lastObstacle(obstacleTo(m))
	}
	rule.Remember(s.Clock, vmi.UID, obstacle)
	return string(obstacle)
}

// checkCapacity names the VMIs that the peers have no room for, where their room is known, which
// is only in a preview. The agent knows only the peers' VMIs, and so can tell only the plainest case.
func (s *surveyor) checkCapacity() {
	s.Crowded = !s.Op.Cordoned && len(s.moves) > 0 && s.isCrowded()

	free := map[string]model.Resources{}
	for _, peer := range s.Cluster.Peers {
		if peer.Free != nil {
			free[peer.Name] = *peer.Free
		}
	}
	moves := slices.DeleteFunc(slices.Clone(s.moves), func(m move) bool {
		_, alreadyCounted := m.Migrations.InFlight()
		return alreadyCounted || slices.ContainsFunc(m.Targets, func(name string) bool { return s.Nodes[name].Free == nil })
	})
	requests := func(m move) model.Resources { return s.launchers[m.VMI.UID].Requests }
	for _, m := range pack(free, moves, requests) {
		var left []string
		for _, name := range m.Targets {
			left = append(left, name+" would have "+describeResources(free[name]))
		}
		s.verdict.Stuck(rule.About(ds.KindVM, m.VMI.Ref), ds.ReasonNoCapacity,
			fmt.Sprintf("it requests %s, and no node has that much left: %s", describeResources(requests(m)), strings.Join(left, ", ")),
			"make room on one of them, or ask with --stop-vms")
	}
}

// isCrowded counts on the peers that have a turn too, since they will be back before this node's turn.
func (s *surveyor) isCrowded() bool {
	moves := slices.Clone(s.moves)
	for i, m := range moves {
		moves[i].Targets = slices.DeleteFunc(slices.Clone(m.VMI.FeasibleNodes), func(name string) bool { return !s.takesVMs(name) && !s.TurnOf(name).Held() })
	}
	return len(pack(s.newPlacement().room, moves, memoryRequest)) > 0
}

// pack returns the moves that do not fit into the room, which it uses up. It puts the largest first, each on the fullest node that holds it.
func pack(room map[string]model.Resources, moves []move, needs func(move) model.Resources) (misfits []move) {
	compare := func(a, b model.Resources) int {
		return cmp.Or(cmp.Compare(a.Memory, b.Memory), cmp.Compare(a.MilliCPU, b.MilliCPU))
	}
	for _, m := range slices.SortedStableFunc(slices.Values(moves), func(a, b move) int { return compare(needs(b), needs(a)) }) {
		roomy := slices.DeleteFunc(slices.Clone(m.Targets), func(name string) bool { return !room[name].Covers(needs(m)) })
		if len(roomy) == 0 {
			misfits = append(misfits, m)
			continue
		}
		fullest := slices.MinFunc(roomy, func(a, b string) int { return compare(room[a], room[b]) })
		room[fullest] = room[fullest].Minus(needs(m))
	}
	return misfits
}

func memoryRequest(m move) model.Resources { return model.Resources{Memory: m.VMI.MemoryRequest} }

func describeResources(r model.Resources) string {
	return fmt.Sprintf("%g CPUs and %d MiB", float64(max(r.MilliCPU, 0))/1000, max(r.Memory, 0)>>20)
}

// placement is how the VMIs are spread over the nodes, for choosing where the next one goes.
// The choice is only a preference: the scheduler has the last word.
type placement struct {
	turns map[string]model.Turn
	vmis  map[string]int // by node
	// room is the memory that each node's VMIs leave. It is too generous, since an agent does not watch
	// its peers' pods, and a VMI counts at its target only once the watch shows which node that is.
	room map[string]model.Resources
}

func (f *node) newPlacement() placement {
	p := placement{turns: f.Cluster.Lease.Turns, vmis: map[string]int{}, room: map[string]model.Resources{}}
	byHostname := map[string]string{}
	for name, node := range f.Nodes {
		p.room[name] = model.Resources{Memory: cmp.Or(node.Allocatable.Memory, math.MaxInt64)}
		if node.Hostname() != "" {
			byHostname[node.Hostname()] = name
		}
	}
	destinations := map[model.Ref]string{}
	for _, m := range f.Cluster.KubeVirt.Migrations {
		if m.InFlight() {
			destinations[m.VMI()] = cmp.Or(m.Target, byHostname[m.Hostname])
		}
	}
	for _, vmi := range f.Cluster.KubeVirt.VMIs {
		p.add(cmp.Or(destinations[vmi.Ref], vmi.Node), vmi)
	}
	return p
}

func (p placement) add(node string, vmi model.VMI) {
	p.vmis[node]++
	p.room[node] = p.room[node].Minus(model.Resources{Memory: vmi.MemoryRequest})
}

// preferredTarget picks the emptiest node that leaves room for the later moves, and that is not waiting
// for its own turn, so that a roll does not move the VMI again. It returns "" if all are alike.
func (p placement) preferredTarget(move move, later []move) string {
	best := narrow(move.Targets, func(node string) bool { return p.room[node].Covers(memoryRequest(move)) })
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
func (p placement) leavesRoom(node string, move move, later []move) bool {
	room := maps.Clone(p.room)
	room[node] = room[node].Minus(memoryRequest(move))
	return len(pack(room, later, memoryRequest)) == 0
}
