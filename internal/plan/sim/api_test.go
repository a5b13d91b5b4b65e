package sim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zedkube/zedkube/internal/plan"
)

// state is what the API server has at one moment. It is never changed.
type state struct {
	nodes    []plan.Node
	ledger   plan.Ledger
	pods     map[string][]plan.Pod
	drivers  []plan.Driver
	kubevirt plan.KubeVirt
	longhorn plan.Longhorn
}

func driverRef() plan.Ref { return plan.Ref{Namespace: "gpu", Name: "driver"} }

func (w *world) observe() *state {
	s := &state{ledger: w.ledger, pods: map[string][]plan.Pod{}, kubevirt: plan.KubeVirt{Installed: true, PerNode: 2, PerCluster: 5},
		longhorn: plan.Longhorn{Installed: true, OfflineRebuild: true, Nodes: map[string]plan.StorageNode{}}}
	var names []string
	for _, n := range w.nodes {
		names, s.nodes = append(names, n.Name), append(s.nodes, n.Node)
		s.pods[n.Name] = slices.Clone(n.pods)
		if n.manager != "" {
			s.pods[n.Name] = append(s.pods[n.Name], plan.Pod{Ref: plan.Ref{Name: "manager"}, UID: n.manager, Role: plan.InstanceManager})
		}
		s.drivers = append(s.drivers, plan.Driver{Ref: driverRef(), Wanted: true, Revision: w.revision, Pod: n.driver})
		s.longhorn.Nodes[n.Name] = plan.StorageNode{Ready: n.Ready, AllowScheduling: true,
			Disks: []plan.Disk{{Ready: n.Ready, Schedulable: true}}, Managers: map[string]bool{"v1": n.manager != ""}}
	}
	launch := func(node, uid string) {
		s.pods[node] = append(s.pods[node], plan.Pod{Ref: plan.Ref{Name: "launcher-" + uid}, UID: "launcher-" + uid, Role: plan.Launcher, VM: uid})
	}
	for _, v := range w.vms {
		s.kubevirt.Machines = append(s.kubevirt.Machines, v.Machine)
		if v.uid == "" {
			continue
		}
		instance := plan.VM{Ref: v.Ref, UID: v.uid, Node: v.node, Running: v.node != "", Deleting: v.stopping, HasMachine: true,
			Strategy: "LiveMigrateIfPossible", Migratable: v.pinned == "", Claims: []plan.Ref{v.Ref}}
		if v.pinned == "" {
			instance.Fits = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == v.node })
		}
		s.kubevirt.VMs = append(s.kubevirt.VMs, instance)
		launch(v.node, v.uid)
	}
	for _, m := range w.migrations {
		if s.kubevirt.Migrations = append(s.kubevirt.Migrations, m.Migration); m.Phase == "Scheduling" || m.Phase == "Running" {
			launch(m.target, m.uid)
		}
	}
	for _, v := range w.volumes {
		s.longhorn.Volumes = append(s.longhorn.Volumes, w.observeVolume(v))
	}
	return s
}

func (w *world) observeVolume(v *volume) plan.Volume {
	out := v.Volume
	rebuilds := slices.ContainsFunc(v.Replicas, func(r plan.Replica) bool { return r.Rebuilding })
	out.Attached = v.attachedTo() != "" || rebuilds && v.OfflineRebuilding == "enabled"
	if out.Detached = !out.Attached; v.attachedTo() != "" {
		out.On = []string{v.attachedTo()}
	}
	out.Replicas = slices.Clone(v.Replicas)
	for i, r := range out.Replicas {
		if out.Attached && w.serves(r) {
			out.Replicas[i].Running, out.Replicas[i].Mode = true, "RW"
		}
	}
	return out
}

// apply is the API server. It refuses a write that names an old version.
func (w *world) apply(n *node, s plan.Step) plan.Result {
	conflict := plan.Result{Err: "conflict", Conflict: true}
	switch a := s.Action.(type) {
	case plan.MarkNode:
		if s.Version != n.Version {
			return conflict
		}
		w.markNode(n, a)
	case plan.SetTurn:
		if s.Version != w.ledger.Version && w.without != arbitration {
			return conflict
		}
		turns := map[string]plan.Turn{}
		maps.Copy(turns, w.ledger.Turns)
		if delete(turns, a.Node); a.Turn != nil {
			turns[a.Node] = *a.Turn
		}
		w.ledger.Turns, w.ledger.Version = turns, w.id()
	case plan.RemovePod:
		w.removePod(n, a)
	case plan.Migrate:
		return w.migrate(n, a)
	case plan.DeleteMigration:
		w.migrations = slices.DeleteFunc(w.migrations, func(m *migration) bool { return m.Ref == a.Ref })
	case plan.SetRunStrategy:
		v := w.vm(a.Name)
		if s.Version != v.Version {
			return conflict
		}
		v.RunStrategy, v.Mark, v.Version = a.RunStrategy, a.Mark, w.id()
	case plan.SetReplicas:
		v := w.volume(a.Name)
		if s.Version != v.Version {
			return conflict
		}
		v.Wanted, v.OfflineRebuilding, v.Mark, v.Version = cmp.Or(a.Wanted, v.Wanted), cmp.Or(a.OfflineRebuilding, v.OfflineRebuilding), a.Mark, w.id()
	case plan.RemoveReplica:
		v := w.volume(a.Volume.Name)
		v.Replicas = slices.DeleteFunc(slices.Clone(v.Replicas), func(r plan.Replica) bool { return r.Name == a.Replica })
		if !slices.ContainsFunc(v.Replicas, w.serves) {
			w.harm("the last copy of %s is deleted", v.Name)
		}
	default:
		w.harm("the model has no %T", a)
	}
	return plan.Result{}
}

func (w *world) vm(name string) *vm {
	return w.vms[slices.IndexFunc(w.vms, func(v *vm) bool { return v.Name == name })]
}

func (w *world) volume(name string) *volume {
	return w.volumes[slices.IndexFunc(w.volumes, func(v *volume) bool { return v.Name == name })]
}

func patched(old, change map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, old)
	for key, value := range change {
		if merged[key] = value; value == "" {
			delete(merged, key)
		}
	}
	return merged
}

func (w *world) markNode(n *node, a plan.MarkNode) {
	if a.Unschedulable != nil {
		if n.Unschedulable = *a.Unschedulable; !n.Unschedulable && !n.up {
			w.harm("%s is uncordoned before it is ready", n.Name)
		}
	}
	n.Marks, n.Labels, n.Version = patched(n.Marks, a.Marks), patched(n.Labels, a.Labels), w.id()
}

func (w *world) removePod(n *node, a plan.RemovePod) {
	switch a.UID {
	case n.manager:
		w.loseManager(n)
	case n.driver.UID:
		if !n.driver.Terminating {
			w.judgeVMs(n)
			n.driverDeletes++
		}
		n.driver.Terminating = true
	}
	n.pods = slices.Clone(n.pods)
	for i := range n.pods {
		n.pods[i].Terminating = n.pods[i].Terminating || n.pods[i].UID == a.UID
	}
}

func (w *world) migrate(n *node, a plan.Migrate) plan.Result {
	v := w.vm(a.VM)
	for _, m := range w.migrations {
		if m.Ref == a.Ref {
			return plan.Result{}
		}
		if m.vm == v && m.Phase != "Succeeded" && m.Phase != "Failed" {
			return plan.Result{Err: "in-flight migration detected"}
		}
	}
	if v.uid == "" {
		return plan.Result{Err: "no such VMI"}
	}
	if w.without == preference {
		a.Hostname = ""
	}
	w.migrations = append(w.migrations, &migration{vm: v, uid: v.uid, hostname: a.Hostname,
		Migration: plan.Migration{Ref: a.Ref, UID: w.id(), VM: a.VM, By: n.Name}})
	return plan.Result{}
}
