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
		wasDetached := v.Detached
		Attach(v, nodes...)
		if wasDetached && !w.Paused[Storage] {
			hideModes(v)
		}
		if len(nodes) == 0 {
			v.Workloads = nil
		}
	}
}

// Attach attaches the volume to these nodes. With none it detaches it, which stops its replicas.
func Attach(v *model.Volume, nodes ...string) {
	v.AttachedTo = nodes
	if len(nodes) > 0 && !slices.Contains(nodes, v.Owner) {
		v.Owner = nodes[0]
	}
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
		case !r.Running || !r.WasHealthy && !r.Rebuilding:
			r.Mode = ""
		case r.Rebuilding:
			r.Mode = "WO"
		default:
			r.Mode = "RW"
		}
	}
}

// hideModes leaves a volume that has just attached without the engine's word on its replicas, until the next tick.
func hideModes(v *model.Volume) {
	v.Replicas = slices.Clone(v.Replicas)
	for i, r := range v.Replicas {
		if r.Mode == "RW" {
			v.Replicas[i].Mode = ""
		}
	}
}

// passVolumesOn stands for the successors of evicted pods, which ask for their volumes on some other node.
func (w *World) passVolumesOn() {
	if w.Paused[Scheduler] {
		return
	}
	for i, v := range w.Longhorn.Volumes {
		if v.Detached && v.Owner != "" && !w.takesWork(v.Owner) && w.isUp(v.Owner) {
			w.Longhorn.Volumes[i].Owner = ""
		}
	}
}

// hasInstanceManager is the truth, whatever the object says.
func (w *World) hasInstanceManager(node string) bool {
	h := w.Host(node)
	return w.Longhorn.Nodes[node].InstanceManagers[dataEngine] && (h == nil || !h.manager.staleInstanceManager)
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
		h := w.Host(node.Name)
		switch {
		case !h.manager.runs(): // only a node's own manager looks after its instance manager
		case hasPod[node.Name]:
		case w.takesWork(node.Name): // a cordoned node gets none
			pod := w.NewInstanceManager(node.Name)
			pod.Run = w.newRun(node.Name)
			w.AddPod(pod)
			w.reportInstanceManager(h, true)
		case w.Longhorn.Nodes[node.Name].InstanceManagers[dataEngine]:
			w.reportInstanceManager(h, false)
			w.failReplicasOn(node.Name)
		}
	}
	for i := range w.Longhorn.Volumes {
		w.failOffline(&w.Longhorn.Volumes[i])
		w.rebuild(&w.Longhorn.Volumes[i])
	}
}

func (w *World) reportInstanceManager(h *Host, running bool) {
	h.manager.staleInstanceManager = false
	w.editStorageNode(h.Name, func(n *model.StorageNode) { n.InstanceManagers = map[string]bool{dataEngine: running} })
}

// failReplicasOn follows the end of the node's instance manager. The last copy of a volume, and
// any copy of a detached one, keep their data.
func (w *World) failReplicasOn(node string) {
	if w.Paused[Storage] {
		return
	}
	for i := range w.Longhorn.Volumes {
		v := &w.Longhorn.Volumes[i]
		writesGoOn := len(v.AttachedTo) > 0 && slices.ContainsFunc(v.Replicas, w.serves)
		for j, r := range v.Replicas {
			cutShort := isBeingRebuilt(r) && (r.Node == node || slices.Contains(r.RebuildFrom, node))
			if cutShort || r.Node == node && writesGoOn {
				fail(v, j)
			}
		}
	}
}

// failOffline is offline rebuilding, which takes the intact replica of a node that is not Ready for lost.
func (w *World) failOffline(v *model.Volume) {
	if !v.Detached || !w.Longhorn.RebuildsDetached(*v) || !slices.ContainsFunc(v.Replicas, w.serves) {
		return
	}
	for i, r := range v.Replicas {
		if node := w.Node(r.Node); node != nil && !node.Ready && r.HoldsData() {
			fail(v, i)
			if v.CopiedBy(r.Node) && w.Host(r.Node).byAction {
				w.harm("storage: the copy of %s has got its original on %s failed", v.Name, r.Node)
			}
		}
	}
}

func fail(v *model.Volume, i int) {
	failed := FailedReplica(v.Replicas[i].Node)
	failed.WasHealthy = v.Replicas[i].WasHealthy
	replace(v, i, failed)
}

// replace changes the state of a replica, which keeps its name.
func replace(v *model.Volume, i int, r model.Replica) {
	r.Name = v.Replicas[i].Name
	v.Replicas = slices.Clone(v.Replicas)
	v.Replicas[i] = r
}

// isBeingRebuilt also covers the moments before and after those in which the engine says so.
func isBeingRebuilt(r model.Replica) bool { return !r.Failed && !r.WasHealthy }

// rebuild works on one replica at a time, while the volume is attached or may be rebuilt offline. That replica first runs unknown
// to the engine, then is WO, then RW, and only then healthy.
func (w *World) rebuild(v *model.Volume) {
	source := find(v.Replicas, func(r *model.Replica) bool { return w.serves(*r) })
	mayRun := len(v.AttachedTo) > 0 || w.Longhorn.RebuildsDetached(*v)
	for i, r := range v.Replicas {
		if v.Attached && r.HoldsData() && r.Mode == "" {
			r.Mode = "RW"
			replace(v, i, r)
		}
	}
	current := slices.IndexFunc(v.Replicas, isBeingRebuilt)
	switch {
	case source == nil || !mayRun:
	case current < 0:
		w.startRebuild(v)
	default:
		replace(v, current, advanced(v.Replicas[current], source.Node))
	}
	setEngine(v, len(v.AttachedTo) > 0 || mayRun && slices.ContainsFunc(v.Replicas, isBeingRebuilt))
}

// advanced returns the replica one tick further into its rebuild.
func advanced(r model.Replica, source string) model.Replica {
	next := GoodReplica(r.Node)
	switch {
	case r.Mode == "RW":
	case !r.Rebuilding:
		next = RebuildingReplica(r.Node, source)
	case r.Progress < 99:
		next = r
		next.Progress = min(99, r.Progress+100/rebuildTicks+1)
	default:
		next.WasHealthy = false
	}
	return next
}

// startRebuild uses a failed replica again, or else adds one that is missing.
func (w *World) startRebuild(v *model.Volume) {
	takes := func(node string) bool {
		return w.hasInstanceManager(node) && w.takesWork(node) && w.Longhorn.Nodes[node].HasReadyDisk(diskOf(node))
	}
	healthy := len(slices.DeleteFunc(slices.Clone(v.Replicas), func(r model.Replica) bool { return r.Failed }))
	reused := slices.IndexFunc(v.Replicas, func(r model.Replica) bool { return r.Failed && takes(r.Node) })
	var free *model.Node
	if len(v.Replicas) < v.NumberOfReplicas {
		free = find(w.Nodes, func(n *model.Node) bool { return takes(n.Name) && !v.HasReplicaOn(n.Name) })
	}
	empty := func(node string) model.Replica {
		return model.Replica{Name: "r-" + node + "-" + w.newID(), Node: node, Disk: diskOf(node), Running: true}
	}
	switch {
	case healthy >= v.NumberOfReplicas || reused < 0 && free == nil:
	case w.random.IntN(2) == 0: // the gap between two rebuilds
		w.requestTick()
	case reused >= 0:
		replace(v, reused, empty(v.Replicas[reused].Node))
	default:
		v.Replicas = append(slices.Clone(v.Replicas), empty(free.Name))
	}
}
