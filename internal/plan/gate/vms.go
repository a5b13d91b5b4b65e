package gate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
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
	DryRuns []model.DryRunCreateVMI
	// Unsettled counts the VMIs that can be neither moved nor stopped yet: they are
	// starting, arriving or leaving, or their stop waits for a migration or a dry run.
	Unsettled int
	// StoppedLaunchers counts the launchers without a VMI, once the drain has stopped
	// some VM. Nothing says whose they were, so they are taken for those VMs'.
	StoppedLaunchers int

	forecast forecast
	// obstacles is for the next decision's Memory.
	obstacles map[string]string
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
	*Facts
	mode       Mode
	vms        map[model.Ref]model.VM
	migrations map[model.Ref][]model.Migration // by VMI
	launchers  map[string]model.Pod            // on this node, by the VMI's UID
	work       VMWork
}

// vms gives each VMI its fate, and blocks on one that may neither move nor stop.
func vms(f Facts, mode Mode, storage StorageWork) (VMWork, rule.Verdict) {
	g := newVMGate(&f, mode)
	v := rule.Open()
	known := map[string]bool{}
	for _, vmi := range f.Cluster.KubeVirt.VMIs {
		known[vmi.UID] = true
		_, hasLauncher := g.launchers[vmi.UID]
		volume, goesOffline := storage.OfflineVolume(vmi.Claims...)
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
	return g.work, v
}

func newVMGate(f *Facts, mode Mode) *vmGate {
	g := &vmGate{Facts: f, mode: mode, vms: map[model.Ref]model.VM{}, migrations: map[model.Ref][]model.Migration{}, launchers: map[string]model.Pod{}}
	g.work.obstacles = map[string]string{}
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
