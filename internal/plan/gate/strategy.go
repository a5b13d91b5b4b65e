package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// decide is the table of eviction strategies and drain policies, for a VMI on this node.
func (g *vmGate) decide(vmi model.VMI) verdict.Verdict {
	subject := verdict.About(ds.KindVM, vmi.Ref)
	vm := g.ownerOf(vmi)
	policy := g.policyOf(vmi)
	policyBlocks := policy != policyUnset && policy != policyMigrate && policy != policyStop
	mayStop := g.Requests.Overrides().StopVMs
	feasible := slices.DeleteFunc(slices.Clone(vmi.FeasibleNodes), func(name string) bool { return g.Nodes[name].IsTieBreaker() })
	obstacle := obstacleToMoving(vmi, feasible)

	v := MigrationProgress(g.migrations[vmi.Ref])
	switch {
	case vmi.Deleting, vm.Mark != nil && vm.RunStrategy == model.RunHalted:
		g.planStop(vmi, feasible, "it is stopping")
	case policyBlocks && mayStop:
		g.planStop(vmi, feasible, "--stop-vms")
	case policyBlocks:
		v.Block(subject, ds.ReasonPolicyBlocks, fmt.Sprintf("%s is %q", model.DrainPolicyAnnotation, policy),
			"stop or move it yourself, set the annotation to migrate or stop, or ask with --stop-vms")
	case g.mode.StopsEverything():
		g.planStop(vmi, feasible, "there is no node to move it to")
	case policy == policyStop:
		g.planStop(vmi, feasible, model.DrainPolicyAnnotation+" says so")
	case !vmi.Running && mayStop:
		g.planStop(vmi, feasible, "--stop-vms")
	case !vmi.Running:
		g.work.Awaited++
		v.InProgress(subject, ds.ReasonArriving, "it is starting on this node, and is moved once it runs")
	case policy == policyUnset && vmi.EvictionStrategy == "External":
		g.work.Evacuate = append(g.work.Evacuate, Evacuation{VMI: vmi, Launcher: g.launchers[vmi.UID]})
		g.work.forecast.add(model.Evict, ds.KindVM, vmi.Ref, "its evictionStrategy is External")
	case obstacle == "":
		v.Add(g.planMove(vmi, feasible))
	case mayStop, policy == policyUnset && vmi.EvictionStrategy != "LiveMigrate":
		g.planStop(vmi, feasible, obstacle)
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
		return "no other node fits its selector, affinity, tolerations or devices"
	}
	return ""
}

func (g *vmGate) planMove(vmi model.VMI, feasible []string) verdict.Verdict {
	move := Move{
		VMI:        vmi,
		Targets:    slices.DeleteFunc(slices.Clone(feasible), func(name string) bool { return !g.takesVMs(name) }),
		Migrations: newMigrations(g.Op.ID, vmi, g.migrations[vmi.Ref]),
	}
	_, inFlight := move.Migrations.InFlight()
	v := verdict.Open()
	switch {
	case g.Requests.Overrides().StopVMs && g.stalled(move):
		g.planStop(vmi, feasible, "it has not moved, and --stop-vms allows it")
	case len(move.Targets) == 0 && !inFlight:
		v.Block(verdict.About(ds.KindVM, vmi.Ref), ds.ReasonNoTarget, "the nodes that could take it are down, cordoned or in their turn: "+strings.Join(feasible, ", "),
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

// pendingTimeout is how long a migration may stay Pending before --stop-vms stops the VMI.
const pendingTimeout = 5 * time.Minute

// maxRefusals is how often the creation of a migration may be refused before --stop-vms stops the VMI.
const maxRefusals = 5

type migrationPending struct {
	timer.Key
	uid string
}

// stalled reports whether the VMI has failed to move, or has not even begun to for a long time.
func (g *vmGate) stalled(move Move) bool {
	if migration, inFlight := move.Migrations.InFlight(); inFlight {
		return migration.Pending() && g.Clock.Lasted(migrationPending{uid: migration.UID}, pendingTimeout)
	}
	refusals := g.LastAttempt(move.Migrations.Next()).Failures
	return len(move.Targets) == 0 || move.Migrations.Failures() > 0 || refusals > maxRefusals
}
