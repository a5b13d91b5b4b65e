package sim

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// followUsers attaches the volumes of these claims where their pods are, or detaches them.
func (w *World) followUsers(claims []model.Ref) {
	for _, claim := range claims {
		v := w.Volume(claim.Name)
		if v == nil {
			continue
		}
		var nodes []string
		for _, pod := range w.Pods {
			if slices.Contains(pod.Claims, claim) && !slices.Contains(nodes, pod.Node) {
				nodes = append(nodes, pod.Node)
			}
		}
		Attach(v, nodes...)
		if len(nodes) == 0 {
			v.Workloads = nil
		}
	}
}

// Attach attaches the volume to these nodes. With none it detaches it, which stops its replicas.
func Attach(v *model.Volume, nodes ...string) {
	v.AttachedTo = nodes
	setEngine(v, len(nodes) > 0)
}

func setEngine(v *model.Volume, running bool) {
	if v.Attached == running && v.Detached != running {
		return
	}
	v.Attached = running
	v.Detached = !running
	v.Replicas = slices.Clone(v.Replicas)
	for i := range v.Replicas {
		r := &v.Replicas[i]
		r.Running = running && !r.Failed
		switch {
		case !r.Running:
			r.Mode = ""
		case r.Rebuilding:
			r.Mode = "WO"
		default:
			r.Mode = "RW"
		}
	}
}

func (w *World) hasInstanceManager(node string) bool {
	return w.Longhorn.Nodes[node].InstanceManagers[dataEngine]
}

// serves reports whether the replica holds the data, and could be read now.
func (w *World) serves(r model.Replica) bool { return r.HoldsData() && w.hasInstanceManager(r.Node) }

func (w *World) runLonghorn() {
	hasPod := map[string]bool{}
	for _, pod := range w.Pods {
		if pod.Role == model.InstanceManager {
			hasPod[pod.Node] = true
		}
	}
	for _, node := range w.Nodes {
		switch {
		case hasPod[node.Name]:
		case w.takesWork(node.Name): // a cordoned node gets none
			w.AddPod(w.NewInstanceManager(node.Name))
			hasPod[node.Name] = true
		case w.hasInstanceManager(node.Name):
			w.loseInstanceManager(node.Name)
		}
		w.reportStorageNode(node.Name, node.Ready, hasPod[node.Name])
	}
	for i := range w.Longhorn.Volumes {
		w.rebuild(&w.Longhorn.Volumes[i])
	}
}

func (w *World) reportStorageNode(name string, ready, hasManager bool) {
	node := w.Longhorn.Nodes[name]
	if node.Ready == ready && w.hasInstanceManager(name) == hasManager {
		return
	}
	node.Ready = ready
	node.InstanceManagers = map[string]bool{dataEngine: hasManager}
	w.Longhorn.Nodes = with(w.Longhorn.Nodes, name, node)
}

// loseInstanceManager stops the node's replicas. The last copy of a volume, and
// any copy of a detached one, keep their data.
func (w *World) loseInstanceManager(node string) {
	if w.Paused[Storage] {
		return
	}
	w.deletePods(func(pod Pod) bool { return pod.Role == model.InstanceManager && pod.Node == node })
	w.reportStorageNode(node, w.Longhorn.Nodes[node].Ready, false)
	for i := range w.Longhorn.Volumes {
		v := &w.Longhorn.Volumes[i]
		writesGoOn := len(v.AttachedTo) > 0 && slices.ContainsFunc(v.Replicas, w.serves)
		for j, r := range v.Replicas {
			cutShort := r.Rebuilding && (r.Node == node || slices.Contains(r.RebuildFrom, node))
			if cutShort || r.Node == node && writesGoOn {
				failed := FailedReplica(r.Node)
				failed.WasHealthy = r.WasHealthy
				replace(v, j, failed)
			}
		}
	}
}

// replace changes the state of a replica, which keeps its name.
func replace(v *model.Volume, i int, r model.Replica) {
	r.Name = v.Replicas[i].Name
	v.Replicas = slices.Clone(v.Replicas)
	v.Replicas[i] = r
}

// rebuild works on one replica at a time, while the volume is attached or may be rebuilt offline.
func (w *World) rebuild(v *model.Volume) {
	source := find(v.Replicas, func(r *model.Replica) bool { return w.serves(*r) })
	mayRun := len(v.AttachedTo) > 0 || v.OfflineRebuilding == "enabled"
	current := slices.IndexFunc(v.Replicas, func(r model.Replica) bool { return r.Rebuilding })
	switch {
	case source == nil || !mayRun:
	case current < 0:
		w.startRebuild(v, source.Node)
	case v.Replicas[current].Progress < 100:
		r := v.Replicas[current]
		r.Progress = min(100, r.Progress+100/rebuildTicks+1)
		replace(v, current, r)
	default:
		replace(v, current, GoodReplica(v.Replicas[current].Node))
	}
	rebuilding := slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Rebuilding })
	setEngine(v, len(v.AttachedTo) > 0 || rebuilding && mayRun)
}

// startRebuild uses a failed replica again, or else adds one that is missing.
func (w *World) startRebuild(v *model.Volume, source string) {
	takes := func(node string) bool { return w.hasInstanceManager(node) && w.takesWork(node) }
	reused := slices.IndexFunc(v.Replicas, func(r model.Replica) bool { return r.Failed && takes(r.Node) })
	var free *model.Node
	if len(v.Replicas) < v.NumberOfReplicas {
		free = find(w.Nodes, func(n *model.Node) bool {
			return takes(n.Name) && !slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Node == n.Name })
		})
	}
	switch {
	case reused < 0 && free == nil:
	case w.random.IntN(2) == 0: // the gap between two rebuilds
		w.requestTick()
	case reused >= 0:
		replace(v, reused, RebuildingReplica(v.Replicas[reused].Node, source))
	default:
		added := RebuildingReplica(free.Name, source)
		added.Name += "-" + w.newID()
		v.Replicas = append(slices.Clone(v.Replicas), added)
	}
}
