package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type evacuationAwaited struct {
	rule.Condition
	uid string
}

// decide is the table of eviction strategies and drain policies, for a VMI on this node.
func (g *vmGate) decide(vmi model.VMI) rule.Verdict {
	subject := rule.About(ds.KindVM, vmi.Ref)
	policy := g.policyOf(vmi)
	policyBlocks := policy != policyUnset && policy != policyMigrate && policy != policyStop
	isExternal := policy == policyUnset && vmi.EvictionStrategy == "External"
	mayStop := g.Demand.Overrides.StopVMs
	feasible := slices.DeleteFunc(slices.Clone(vmi.FeasibleNodes), func(name string) bool { return g.Nodes[name].IsTieBreaker() })
	obstacle := obstacleToMoving(vmi, feasible)
	bound := len(feasible) == 0

	v := g.MigrationProgress(g.migrations[vmi.Ref])
	switch {
	case g.isStopping(vmi):
		v.Add(g.planStop(vmi, bound, "it is stopping"))
	case policyBlocks && mayStop:
		v.Add(g.planStop(vmi, bound, "--stop-vms"))
	case policyBlocks:
		v.Block(subject, ds.ReasonPolicyBlocks, fmt.Sprintf("%s is %q", model.DrainPolicyAnnotation, policy),
			"stop or move it yourself, set the annotation to migrate or stop, or ask with --stop-vms")
	case g.mode.StopsEverything():
		v.Add(g.planStop(vmi, bound, "there is no node to move it to"))
	case policy == policyStop:
		v.Add(g.planStop(vmi, bound, model.DrainPolicyAnnotation+" says so"))
	case !vmi.Running && mayStop:
		v.Add(g.planStop(vmi, bound, "--stop-vms"))
	case !vmi.Running:
		g.work.Unsettled++
		v.InProgress(subject, ds.ReasonArriving, phrase.WithCause("it is starting on this node, and is moved once it runs", vmi.WhyNotRunning))
	case isExternal && mayStop && g.Op.Cordoned && g.Clock.Lasted(evacuationAwaited{uid: vmi.UID}, g.Config.StallTimeout/2):
		v.Add(g.planStop(vmi, bound, "its controller has not moved it, and --stop-vms allows it"))
	case isExternal:
		g.work.Evacuate = append(g.work.Evacuate, Evacuation{VMI: vmi, Launcher: g.launchers[vmi.UID]})
		g.work.forecast.add(model.Evict, ds.KindVM, vmi.Ref, "its evictionStrategy is External")
	case obstacle == "":
		v.Add(g.planMove(vmi, feasible))
	case mayStop, policy == policyUnset && vmi.EvictionStrategy != "LiveMigrate":
		v.Add(g.stopUnlessEarly(vmi, bound, obstacle))
	default:
		v.Block(subject, ds.ReasonCannotMove, obstacle+"; and it must not be stopped",
			fmt.Sprintf("stop it yourself, annotate it %s=stop, or ask with --stop-vms", model.DrainPolicyAnnotation))
	}
	return v
}

// obstacleToMoving says why the VMI can never be live-migrated, or "".
func obstacleToMoving(vmi model.VMI, feasible []string) string {
	switch {
	case !vmi.Migratable:
		return "it is not live-migratable: " + cmp.Or(vmi.WhyNotMigratable, "KubeVirt gives no reason")
	case len(feasible) == 0:
		return "no other node fits its selector, affinity, tolerations, devices or volumes"
	}
	return ""
}

func (g *vmGate) planMove(vmi model.VMI, feasible []string) rule.Verdict {
	move := Move{
		VMI:        vmi,
		Targets:    slices.DeleteFunc(slices.Clone(feasible), func(name string) bool { return !g.takesVMs(name) }),
		Migrations: g.migrationsOf(vmi),
	}
	move.LastObstacle = g.lastObstacle(vmi, move.Migrations)
	g.work.obstacles[vmi.UID] = move.LastObstacle
	_, inFlight := move.Migrations.InFlight()
	v := rule.Open()
	switch {
	case g.Demand.Overrides.StopVMs && g.givesUpMoving(move):
		v.Add(g.stopUnlessEarly(vmi, false, "it has not moved, and --stop-vms allows it"))
		v.Reached(rule.About(ds.KindVM, vmi.Ref), "given up", 1) // the stop gets time of its own
	case len(move.Targets) == 0 && !inFlight:
		v.Block(rule.About(ds.KindVM, vmi.Ref), ds.ReasonNoTarget, "the nodes that could take it are down, cordoned or in their turn: "+strings.Join(feasible, ", "),
			"bring one of them back, or ask with --stop-vms")
	default:
		g.work.Migrate = append(g.work.Migrate, move)
		g.work.forecast.add(model.Move, ds.KindVM, vmi.Ref, "")
	}
	return v
}

func (g *vmGate) takesVMs(name string) bool {
	peer := g.Nodes[name]
	return peer.Ready && !peer.Unschedulable && peer.Labels[model.VirtSchedulableLabel] == "true" && !g.TurnOf(name).OnItsWayOut()
}

// maxRefusals is how often the creation of a migration may be refused before --stop-vms stops the VMI.
const maxRefusals = 5

type migrationPending struct {
	rule.Condition
	uid string
}

type moveGivenUp struct {
	rule.Condition
	uid string
}

// givesUpMoving reports whether the VMI has failed to move, has not finished within its limit, or
// has not even begun for half of drain.stallTimeout. That leaves the time to stop it.
func (g *vmGate) givesUpMoving(move Move) bool {
	migration, inFlight := move.Migrations.InFlight()
	neverStarts := inFlight && migration.Pending() && g.Clock.Lasted(migrationPending{uid: migration.UID}, g.Config.StallTimeout/2)
	// The verdict must outlast the migration, which is aborted because of it.
	if g.Clock.Latch(moveGivenUp{uid: move.VMI.UID}, neverStarts || inFlight && g.IsOverdue(migration)) {
		return true
	}
	if inFlight {
		return false
	}
	refusals := g.LastAttempt(move.Migrations.Next()).Failures
	return len(move.Targets) == 0 || move.Migrations.Failures() > 0 || refusals > maxRefusals
}
