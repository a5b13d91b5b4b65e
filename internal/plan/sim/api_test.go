package sim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// state is what the API server has at one moment. It is never changed.
type state struct {
	nodes    []model.Node
	ledger   model.Lease
	pods     map[string][]model.Pod
	drivers  []model.Driver
	kubevirt model.KubeVirt
	longhorn model.Longhorn
}

func driverRef() model.Ref { return model.Ref{Namespace: "gpu", Name: "driver"} }

func (w *world) observe() *state {
	s := &state{ledger: w.ledger, pods: map[string][]model.Pod{}, kubevirt: model.KubeVirt{Installed: true, MigrationsPerNode: 2, MigrationsPerCluster: 5},
		longhorn: model.Longhorn{Installed: true, OfflineRebuild: true, Nodes: map[string]model.StorageNode{}}}
	var names []string
	for _, n := range w.nodes {
		names, s.nodes = append(names, n.Name), append(s.nodes, n.Node)
		s.pods[n.Name] = slices.Clone(n.pods)
		if n.manager != "" {
			s.pods[n.Name] = append(s.pods[n.Name], model.Pod{Ref: model.Ref{Name: "manager"}, UID: n.manager, Role: model.InstanceManager})
		}
		s.drivers = append(s.drivers, model.Driver{Ref: driverRef(), Wanted: true, Revision: w.revision, Pod: n.driver})
		s.longhorn.Nodes[n.Name] = model.StorageNode{Ready: n.Ready, AllowScheduling: true,
			Disks: []model.Disk{{Ready: n.Ready, Schedulable: true}}, InstanceManagers: map[string]bool{"v1": n.manager != ""}}
	}
	launch := func(node, uid string) {
		s.pods[node] = append(s.pods[node], model.Pod{Ref: model.Ref{Name: "launcher-" + uid}, UID: "launcher-" + uid, Role: model.Launcher, VMIUID: uid})
	}
	for _, v := range w.vms {
		s.kubevirt.VMs = append(s.kubevirt.VMs, v.VM)
		if v.uid == "" {
			continue
		}
		instance := model.VMI{Ref: v.Ref, UID: v.uid, Node: v.node, Running: v.node != "", Deleting: v.stopping, OwnedByVM: true,
			EvictionStrategy: "LiveMigrateIfPossible", Migratable: v.pinned == "", Claims: []model.Ref{v.Ref}}
		if v.pinned == "" {
			instance.FeasibleNodes = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == v.node })
		}
		s.kubevirt.VMIs = append(s.kubevirt.VMIs, instance)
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

func (w *world) observeVolume(v *volume) model.Volume {
	out := v.Volume
	rebuilds := slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Rebuilding })
	out.Attached = v.attachedTo() != "" || rebuilds && v.OfflineRebuilding == "enabled"
	if out.Detached = !out.Attached; v.attachedTo() != "" {
		out.AttachedTo = []string{v.attachedTo()}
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
func (w *world) apply(n *node, s model.Step) model.Result {
	conflict := model.Result{Err: "conflict", Conflict: true}
	switch a := s.Action.(type) {
	case model.PatchNode:
		if s.Version != n.ResourceVersion {
			return conflict
		}
		w.markNode(n, a)
	case model.SetTurn:
		if s.Version != w.ledger.ResourceVersion && w.without != arbitration {
			return conflict
		}
		turns := map[string]model.Turn{}
		maps.Copy(turns, w.ledger.Turns)
		if delete(turns, a.Node); a.Turn != nil {
			turns[a.Node] = *a.Turn
		}
		w.ledger.Turns, w.ledger.ResourceVersion = turns, w.id()
	case model.RemovePod:
		w.removePod(n, a)
	case model.Migrate:
		return w.migrate(n, a)
	case model.DeleteMigration:
		w.migrations = slices.DeleteFunc(w.migrations, func(m *migration) bool { return m.Ref == a.Ref })
	case model.SetRunStrategy:
		v := w.vm(a.Name)
		if s.Version != v.ResourceVersion {
			return conflict
		}
		v.RunStrategy, v.Mark, v.ResourceVersion = a.RunStrategy, a.Mark, w.id()
	case model.SetReplicas:
		v := w.volume(a.Name)
		if s.Version != v.ResourceVersion {
			return conflict
		}
		v.NumberOfReplicas, v.OfflineRebuilding, v.Mark, v.ResourceVersion = cmp.Or(a.NumberOfReplicas, v.NumberOfReplicas), cmp.Or(a.OfflineRebuilding, v.OfflineRebuilding), a.Mark, w.id()
	case model.RemoveReplica:
		v := w.volume(a.Volume.Name)
		v.Replicas = slices.DeleteFunc(slices.Clone(v.Replicas), func(r model.Replica) bool { return r.Name == a.Replica })
		if !slices.ContainsFunc(v.Replicas, w.serves) {
			w.harm("the last copy of %s is deleted", v.Name)
		}
	default:
		w.harm("the model has no %T", a)
	}
	return model.Result{}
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

func (w *world) markNode(n *node, a model.PatchNode) {
	if a.Unschedulable != nil {
		if n.Unschedulable = *a.Unschedulable; !n.Unschedulable && !n.up {
			w.harm("%s is uncordoned before it is ready", n.Name)
		}
	}
	n.Annotations, n.Labels, n.ResourceVersion = patched(n.Annotations, a.Annotations), patched(n.Labels, a.Labels), w.id()
}

func (w *world) removePod(n *node, a model.RemovePod) {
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

func (w *world) migrate(n *node, a model.Migrate) model.Result {
	v := w.vm(a.VMIName)
	for _, m := range w.migrations {
		if m.Ref == a.Ref {
			return model.Result{}
		}
		if m.vm == v && m.Phase != "Succeeded" && m.Phase != "Failed" {
			return model.Result{Err: "in-flight migration detected"}
		}
	}
	if v.uid == "" {
		return model.Result{Err: "no such VMI"}
	}
	if w.without == preference {
		a.Hostname = ""
	}
	w.migrations = append(w.migrations, &migration{vm: v, uid: v.uid, hostname: a.Hostname,
		Migration: model.Migration{Ref: a.Ref, UID: w.id(), VMIName: a.VMIName, DrainedNode: n.Name}})
	return model.Result{}
}
