package gate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// VMWork is what happens to each VMI that concerns this node.
type VMWork struct {
	Migrate  []Move
	Evacuate []Evacuation
	Stop     []Stop
	// Awaited counts the VMIs that are on their way in, or not quite gone.
	Awaited int

	forecast forecast
}

// Move is a VMI to live-migrate.
type Move struct {
	VMI model.VMI
	// Targets are the nodes that could take it now.
	Targets    []string
	Migrations Migrations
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
func vms(f Facts, mode Mode, storage StorageWork) (VMWork, verdict.Verdict) {
	g := newVMGate(&f, mode)
	v := verdict.Open()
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
			g.work.Awaited++
			v.Wait(verdict.About(ds.KindPod, pod.Ref), ds.ReasonTerminating, "a VM may still run in this launcher, although its VMI has ended or is not known",
				"wait; if it stays so, check KubeVirt and delete the pod")
		}
	}
	return g.work, v
}

func newVMGate(f *Facts, mode Mode) *vmGate {
	g := &vmGate{Facts: f, mode: mode, vms: map[model.Ref]model.VM{}, migrations: map[model.Ref][]model.Migration{}, launchers: map[string]model.Pod{}}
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

// awaitLauncher reports on a VMI that runs elsewhere, but has a launcher here.
func (g *vmGate) awaitLauncher(vmi model.VMI) verdict.Verdict {
	g.work.Awaited++
	subject := verdict.About(ds.KindVM, vmi.Ref)
	v := MigrationProgress(g.migrations[vmi.Ref])
	movedFromHere := func(m model.Migration) bool { return m.DrainedNode == g.Self() && !m.Failed() }
	if slices.ContainsFunc(g.migrations[vmi.Ref], movedFromHere) {
		v.InProgress(subject, ds.ReasonMigrating, "it has moved to "+vmi.Node+", and its launcher here is ending")
	} else {
		v.InProgress(subject, ds.ReasonArriving, "it has a launcher on this node; if it migrates here, it is moved again")
	}
	return v
}

// MigrationProgress is an open verdict that lets each migration with a target pod
// run to its end, whoever created it. One that has succeeded is progress.
func MigrationProgress(migrations []model.Migration) verdict.Verdict {
	v := verdict.Open()
	for _, m := range migrations {
		subject := verdict.About(ds.KindVM, m.VMI())
		switch {
		case m.Succeeded():
			v.Reached(subject, m.UID, 1)
		case m.InFlight() && !m.Pending() && m.Phase != "Scheduling":
			v.Running(subject, m.UID)
		}
	}
	return v
}

// stopForVolume stops a VMI, on whichever node, whose disk goes down with this node.
func (g *vmGate) stopForVolume(vmi model.VMI, volume model.Volume) verdict.Verdict {
	policy := g.policyOf(vmi)
	why := "the only copy of its volume " + volume.Name + " is on this node"
	// Accepting the loss of redundancy does not allow stopping a VM; lastCopy: allow does.
	volumeAllows := g.lastCopyPolicy(volume) == model.LastCopyAllow && (policy == policyUnset || policy == policyMigrate)
	v := verdict.Open()
	if volumeAllows || policy == policyStop || g.Requests.Overrides().StopVMs {
		g.planStop(vmi, nil, why)
	} else {
		v.Block(verdict.About(ds.KindVM, vmi.Ref), ds.ReasonCannotMove, why+", and it must not be stopped", "stop it yourself, or ask with --stop-vms")
	}
	return v
}

// planStop stops the VMI. It may start again at once on one of the feasible nodes.
func (g *vmGate) planStop(vmi model.VMI, feasible []string, why string) {
	elsewhere := len(feasible) > 0 && !g.mode.StopsEverything()
	g.work.Stop = append(g.work.Stop, Stop{VMI: vmi, VM: g.ownerOf(vmi), Elsewhere: elsewhere})
	g.work.forecast.add(model.Stop, ds.KindVM, vmi.Ref, why)
}
