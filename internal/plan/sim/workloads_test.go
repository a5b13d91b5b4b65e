package sim

import (
	"slices"
	"strconv"

	"github.com/zedkube/zedkube/internal/model"
)

type vm struct {
	model.VM
	strategy   string // its run strategy at the start
	node, uid  string // uid is empty while it has no instance
	pinned     string
	stopping   bool
	migrations int
	stops      int
}

type migration struct {
	model.Migration
	vm       *vm
	uid      string
	hostname string
	target   string
	ticks    int
}

type volume struct {
	model.Volume
	wanted int // at the start
	user   *vm
}

func (w *world) addWorkloads() {
	for _, n := range w.nodes {
		for i := range w.vmsPerNode {
			w.addVM(n, n.Name+"-vm"+strconv.Itoa(i), model.RunAlways)
		}
	}
	if w.pinned {
		w.addVM(w.nodes[0], "pinned", "Manual").pinned = "n0"
	}
	if w.soleCopy {
		w.addVolume("archive", nil, 0, 1)
	}
}

func (w *world) addVM(n *node, name, strategy string) *vm {
	v := &vm{VM: model.VM{Ref: model.Ref{Namespace: "apps", Name: name}, ResourceVersion: w.id(), RunStrategy: strategy},
		strategy: strategy, node: n.Name, uid: w.id()}
	w.vms = append(w.vms, v)
	w.addVolume(name, v, n.index, min(3, len(w.nodes)))
	return v
}

func (w *world) addVolume(name string, user *vm, first, copies int) {
	v := &volume{user: user, wanted: copies, Volume: model.Volume{Ref: model.Ref{Name: name}, ResourceVersion: w.id(), DataEngine: "v1", NumberOfReplicas: copies,
		Claim: model.Ref{Namespace: "apps", Name: name}, OfflineRebuilding: "ignored"}}
	for i := range copies {
		v.Replicas = append(v.Replicas, model.Replica{Name: w.id(), Node: w.nodes[(first+i)%len(w.nodes)].Name, WasHealthy: true})
	}
	w.volumes = append(w.volumes, v)
}

// schedule picks the emptiest node that takes work, as the scheduler does.
func (w *world) schedule(v *vm, only string) (best string) {
	load := map[string]int{}
	for _, other := range w.vms {
		if !w.busyHosts {
			load[other.node]++
		}
	}
	for _, i := range w.random.Perm(len(w.nodes)) {
		n := w.nodes[i]
		if n.up && !n.Unschedulable && n.Name != v.node && (only == "" || only == n.Name) && (best == "" || load[n.Name] < load[best]) {
			best = n.Name
		}
	}
	return best
}

func (w *world) stepVMs() {
	for _, v := range w.vms {
		switch {
		case v.stopping:
			v.node, v.uid, v.stopping = "", "", false
			v.stops++
		case v.uid != "" && v.RunStrategy == model.RunHalted:
			v.stopping = true
		case v.uid == "" && v.RunStrategy == model.RunAlways:
			v.uid = w.id()
		case v.uid != "" && v.node == "":
			v.node = w.schedule(v, v.pinned)
		}
	}
	for _, m := range w.migrations {
		if m.Phase == "Succeeded" || m.Phase == "Failed" {
			continue
		}
		switch m.ticks++; {
		case m.vm.uid != m.uid || m.target != "" && !w.node(m.target).up || m.target == "" && m.ticks > 2*moveTicks:
			m.Phase = "Failed"
		case m.target == "":
			if m.target, m.Phase = w.schedule(m.vm, m.hostname), "Scheduling"; m.target != "" {
				m.ticks = 0
			}
		case m.ticks < moveTicks:
			m.Phase = "Running"
		default:
			m.Phase, m.vm.node = "Succeeded", m.target
			m.vm.migrations++
		}
	}
}

func (v *volume) attachedTo() string {
	if v.user == nil {
		return ""
	}
	return v.user.node
}

func (w *world) serves(r model.Replica) bool {
	return r.WasHealthy && !r.Failed && w.node(r.Node).manager != ""
}

// stepVolumes rebuilds one replica of a volume at a time, while it is attached or may rebuild offline.
func (w *world) stepVolumes() {
	for _, v := range w.volumes {
		source := slices.IndexFunc(v.Replicas, w.serves)
		if source < 0 || v.attachedTo() == "" && v.OfflineRebuilding != "enabled" {
			continue
		}
		v.Replicas = slices.Clone(v.Replicas)
		takes := func(name string) bool { n := w.node(name); return n.manager != "" && !n.Unschedulable }
		rebuilding := slices.IndexFunc(v.Replicas, func(r model.Replica) bool { return r.Rebuilding })
		failed := slices.IndexFunc(v.Replicas, func(r model.Replica) bool { return r.Failed && takes(r.Node) })
		switch {
		case rebuilding >= 0:
			if r := &v.Replicas[rebuilding]; r.Progress >= 100 {
				r.Rebuilding, r.WasHealthy, r.Progress, r.RebuildFrom = false, true, 0, nil
			} else {
				r.Progress += 100 / rebuildTicks
			}
		case w.random.IntN(2) == 0: // the gap between two rebuilds
		case failed >= 0:
			r := &v.Replicas[failed]
			r.Failed, r.WasHealthy, r.Rebuilding, r.RebuildFrom = false, false, true, []string{v.Replicas[source].Node}
		case len(v.Replicas) < v.NumberOfReplicas:
			for _, n := range w.nodes {
				if takes(n.Name) && !slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Node == n.Name }) {
					v.Replicas = append(v.Replicas, model.Replica{Name: w.id(), Node: n.Name, Rebuilding: true, RebuildFrom: []string{v.Replicas[source].Node}})
					break
				}
			}
		}
	}
}

// loseManager stops the node's replicas. The last copy of a volume, and any of a detached one, keep their data.
func (w *world) loseManager(n *node) {
	n.manager = ""
	for _, v := range w.volumes {
		v.Replicas = slices.Clone(v.Replicas)
		others := slices.ContainsFunc(v.Replicas, w.serves)
		for i, r := range v.Replicas {
			if r.Rebuilding && (r.Node == n.Name || r.RebuildFrom[0] == n.Name) || r.Node == n.Name && others && v.attachedTo() != "" {
				v.Replicas[i] = model.Replica{Name: r.Name, Node: r.Node, WasHealthy: r.WasHealthy, Failed: true}
			}
		}
	}
}
