package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// VMWork is what happens to each VMI that concerns this node.
type VMWork struct {
	Migrate  []Move
	Evacuate []Evacuation
	Stop     []Stop
	// Abort are the agent's own migrations of VMIs that are to stop after all.
	Abort []model.Migration
	// DryRuns ask whether the VMIs that only the agent can bring back would be admitted again.
	DryRuns []model.Action
	// Unsettled counts the VMIs that can be neither moved nor stopped yet: they are
	// starting, arriving or leaving, or their stop waits for a migration or a dry run.
	Unsettled int
	// StoppedLaunchers counts the launchers without a VMI, once the drain has stopped
	// some VM. Nothing says whose they were, so they are taken for those VMs'.
	StoppedLaunchers int
	// Crowded is set before the drain, if the VMIs to migrate cannot fit beside those that the peers have.
	Crowded bool

	Forecast rule.Forecast
}

// Move is a VMI to live-migrate.
type Move struct {
	VMI model.VMI
	// Targets are the nodes that could take it now.
	Targets    []string
	Migrations Migrations
	// LastObstacle is the latest reason why one of its migrations has not gone ahead, if any is known.
	LastObstacle string
}

// Evacuation is a VMI whose evictionStrategy is External: evicting its launcher tells its own controller.
type Evacuation struct {
	VMI      model.VMI
	Launcher model.Pod
}

// Stop is a VMI to shut down.
type Stop struct {
	VMI model.VMI
	VM  model.VM // the zero value if it has none, or the watch does not show it yet
	// Elsewhere is set when it may start on another node as soon as it has stopped.
	Elsewhere bool
	// Bound is set when no other node can run it.
	Bound bool
	// Hostname is set when only a host disk binds it to that host, of which the scheduler knows nothing.
	Hostname string
}

// The values of DrainPolicyAnnotation that let a drain go on. Any other blocks.
const (
	policyUnset   = ""
	policyMigrate = "migrate"
	policyStop    = "stop"
)

type vmGate struct {
	*node
	vms        map[model.Ref]model.VM
	migrations map[model.Ref][]model.Migration // by VMI
	launchers  map[string]model.Pod            // on this node, by the VMI's UID
	work       VMWork
}

// vms gives each VMI its fate, and blocks on one that may neither move nor stop.
func vms(f *node) (VMWork, rule.Verdict) {
	g := newVMGate(f)
	v := rule.Open()
	known := map[string]bool{}
	for _, vmi := range f.Cluster.KubeVirt.VMIs {
		known[vmi.UID] = true
		_, hasLauncher := g.launchers[vmi.UID]
		volume, goesOffline := f.storage.OfflineVolume(vmi.Claims...)
		switch {
		case goesOffline:
			v.Add(g.stopForVolume(vmi, volume))
		case vmi.Node == f.Self(), vmi.Node == "" && hasLauncher:
			v.Add(g.decide(vmi))
		case hasLauncher:
			v.Add(g.awaitLauncher(vmi))
		}
	}
	for _, pod := range f.Cluster.Pods {
		if pod.Role == model.Launcher && !known[pod.VMIUID] {
			v.Add(g.awaitOrphanedLauncher(pod))
		}
	}
	v.Add(g.checkCapacity())
	g.work.Crowded = !f.Op.Cordoned && !f.Demand.Overrides.StopVMs && !pack(f.newPlacement().room, g.work.Migrate)
	return g.work, v
}

func newVMGate(f *node) *vmGate {
	g := &vmGate{node: f, vms: map[model.Ref]model.VM{}, migrations: map[model.Ref][]model.Migration{}, launchers: map[string]model.Pod{}}
	for _, vm := range f.Cluster.KubeVirt.VMs {
		g.vms[vm.Ref] = vm
	}
	for _, migration := range f.Cluster.KubeVirt.Migrations {
		g.migrations[migration.VMI()] = append(g.migrations[migration.VMI()], migration)
	}
	for _, pod := range f.Cluster.Pods {
		if pod.Role == model.Launcher {
			g.launchers[pod.VMIUID] = pod
		}
	}
	return g
}

// ownerOf returns the VMI's VirtualMachine, or the zero value.
func (g *vmGate) ownerOf(vmi model.VMI) model.VM {
	if !vmi.OwnedByVM {
		return model.VM{}
	}
	return g.vms[vmi.Ref]
}

func (g *vmGate) policyOf(vmi model.VMI) string {
	return strings.ToLower(strings.TrimSpace(cmp.Or(vmi.Policy, g.ownerOf(vmi).Policy)))
}

func (g *vmGate) migrationsOf(vmi model.VMI) Migrations {
	return newMigrations(g.Op.ID, vmi, g.migrations[vmi.Ref])
}

// awaitOrphanedLauncher waits for a launcher that has no VMI. KubeVirt ends a VMI a moment before its pod.
func (g *vmGate) awaitOrphanedLauncher(pod model.Pod) rule.Verdict {
	if len(g.Op.Stopped) > 0 || len(g.Op.Deleted) > 0 {
		g.work.StoppedLaunchers++
	} else {
		g.work.Unsettled++
	}
	v := rule.Open()
	v.Wait(rule.About(ds.KindPod, pod.Ref), ds.ReasonTerminating, "a VM may still run in this launcher, although its VMI has ended or is not known",
		"wait; if it stays so, check KubeVirt and delete the pod")
	return v
}

// awaitLauncher reports on a VMI that runs elsewhere, but has a launcher here.
func (g *vmGate) awaitLauncher(vmi model.VMI) rule.Verdict {
	g.work.Unsettled++
	subject := rule.About(ds.KindVM, vmi.Ref)
	v := g.MigrationProgress(g.migrations[vmi.Ref])
	migrations := g.migrationsOf(vmi)
	if slices.ContainsFunc(migrations.All, func(m model.Migration) bool { return migrations.OfThisTry(m) && !m.Failed() }) {
		v.InProgress(subject, ds.ReasonMigrating, "it has moved to "+vmi.Node+", and its launcher here is ending")
	} else {
		v.InProgress(subject, ds.ReasonArriving, "it has a launcher on this node; if it migrates here, it is moved again")
	}
	return v
}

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
	case g.Mode.StopsEverything():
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
		g.work.Forecast.Add(model.Evict, ds.KindVM, vmi.Ref, "its evictionStrategy is External")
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
		g.work.Forecast.Add(model.Move, ds.KindVM, vmi.Ref, "")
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
