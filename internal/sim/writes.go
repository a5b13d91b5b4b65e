package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/model/format"
)

func conflict() model.Result {
	return model.Result{Err: "the object has been modified", Conflict: true}
}
func notFound() model.Result { return model.Result{Err: "not found"} }

// write is the API server's answer to a step of that node's agent.
func (w *World) write(node string, step model.Step) model.Result {
	if err := w.server.failure(""); err != "" {
		return model.Result{Err: err, Unreachable: err == errUnreachable}
	}
	if w.hooks.write != nil {
		w.hooks.write(w, &step)
	}
	defer w.store()
	if w.random.Float64() >= w.faultRate {
		return w.apply(node, step)
	}
	if onlyReplyLost := w.random.IntN(2) == 0; onlyReplyLost {
		w.apply(node, step)
	}
	return model.Result{Err: "the connection has broken", Unreachable: true}
}

func (w *World) apply(node string, step model.Step) model.Result {
	switch action := step.Action.(type) {
	case model.PatchNode:
		return w.patchNode(node, step.Version, action)
	case model.SetTurn:
		return w.setTurn(step.Version, action)
	case model.CopyHistory:
		w.Host(node).History = model.MergeHistory(action.Past, w.Host(node).History)
	case model.CopyRecord:
		return w.copyRecord(node, step.Version, action.Record)
	case model.RemovePod:
		return w.removePod(action)
	case model.MarkPod:
		w.markPod(action)
	case model.ListSuccessors:
		return model.Result{Successors: w.listSuccessors(action.Owner)}
	case model.ListNeighbours:
		return model.Result{Neighbours: w.listNeighbours()}
	case model.ListSelections:
		return model.Result{Selections: w.Selections}
	case model.CreatePod:
		return w.createPod(action)
	case model.ReadNode:
		return model.Result{Node: new(*cmp.Or(w.Node(action.Name), &model.Node{Name: action.Name}))}
	case model.CountPods:
		return model.Result{Owners: w.countPods()}
	case model.ReadScale:
		return model.Result{Workload: action.Workload}
	case model.Scale:
		w.scale(action)
	case model.Migrate:
		return w.createMigration(node, action)
	case model.DeleteMigration:
		w.deleteMigration(action.Ref)
	case model.SetRunStrategy:
		return w.setRunStrategy(step.Version, action)
	case model.DeleteVMI:
		if vmi := w.vmi(action.Ref); vmi != nil && vmi.UID == action.UID {
			vmi.Deleting = true
		}
	case model.CreateVMI:
		w.startVMI(action.Ref, action.Hostname)
	case model.DryRunCreateVMI, model.DryRunCreatePod:
	case model.CancelEvacuation:
		if vmi := w.vmi(action.Ref); vmi != nil {
			vmi.Evacuating = false
		}
	case model.SetReplicas:
		return w.setReplicas(step.Version, action)
	case model.EvictStorage:
		node := w.Longhorn.Nodes[action.Name]
		node.EvictionRequested = action.Evict
		node.AllowScheduling = action.AllowScheduling
		w.Longhorn.Nodes = with(w.Longhorn.Nodes, action.Name, node)
	case model.SetOrderStatus:
		return w.setOrderStatus(step.Version, action)
	case model.RemoveReplica:
		w.removeReplica(action)
	default:
		w.harm("the simulated API server does not know the step %T", action)
	}
	return model.Result{}
}

func (w *World) patchNode(name, version string, patch model.PatchNode) model.Result {
	node := w.Node(name)
	if node == nil {
		return notFound()
	}
	if version != "" && version != node.ResourceVersion {
		return conflict()
	}
	if patch.Unschedulable != nil {
		node.Unschedulable = *patch.Unschedulable
	}
	if patch.Tainted != nil {
		node.Tainted = *patch.Tainted
	}
	if patch.Avoided != nil {
		node.Avoided = *patch.Avoided
	}
	node.Annotations = patched(node.Annotations, patch.Annotations)
	node.Labels = patched(node.Labels, patch.Labels)
	if patch.Report != nil {
		*node = node.WithReport(patch.Report.Encode())
	}
	return model.Result{}
}

func patched(old, patch map[string]string) map[string]string {
	for key, value := range patch {
		old = with(old, key, value)
		if value == "" {
			delete(old, key)
		}
	}
	return old
}

func (w *World) copyRecord(node, version string, record model.Record) model.Result {
	if version != w.Copies[node].ResourceVersion {
		return conflict()
	}
	data, _ := format.Encode(record) // Save has judged that
	stored, err := format.Decode(data)
	if err != nil {
		w.harm("record: %s cannot open its copy: %v", node, err)
	}
	w.Copies = with(w.Copies, node, model.RecordCopy{ResourceVersion: w.newID(), Record: &stored})
	return model.Result{}
}

func (w *World) setTurn(version string, set model.SetTurn) model.Result {
	if set.IfDeleted && w.Node(set.Node) != nil {
		return model.Result{}
	}
	if version != w.Lease.ResourceVersion {
		return conflict()
	}
	if w.Lease.UID == "" { // the first write makes it
		w.Lease.UID = "lease-" + w.newID()
	}
	if set.Halts != nil {
		others := slices.DeleteFunc(slices.Clone(w.Lease.Halts), func(h model.Hold) bool { return h.Node == set.Node })
		w.Lease.Halts = slices.Concat(others, *set.Halts)
	}
	if set.Retired != nil {
		w.Lease.Retired = patched(w.Lease.Retired, map[string]string{set.Node: *set.Retired})
	}
	if set.Turn == nil {
		if h := w.Host(set.Node); h != nil && w.Lease.Turns[set.Node].Held() {
			w.judgeTurnFreed(h)
		}
		w.Lease.Turns = maps.Clone(w.Lease.Turns)
		delete(w.Lease.Turns, set.Node)
		return model.Result{}
	}
	heldBefore := w.Lease.Turns[set.Node].Held()
	w.Lease.Turns = with(w.Lease.Turns, set.Node, *set.Turn)
	if !heldBefore && set.Turn.State == model.TurnHolding && !w.Host(set.Node).judged.hurries {
		w.judgeTurnTaken(set.Node)
	}
	return model.Result{}
}

func (w *World) setOrderStatus(version string, set model.SetOrderStatus) model.Result {
	order := find(w.Orders, func(o *model.Order) bool { return o.UID == set.UID })
	switch {
	case order == nil:
	case version != order.ResourceVersion:
		return conflict()
	default:
		order.Status = set.Status
	}
	return model.Result{}
}

func (w *World) removePod(removal model.RemovePod) model.Result {
	if driver := find(w.Drivers, func(d *Driver) bool { return d.Pod.UID == removal.UID }); driver != nil {
		w.judgeDriverRestart(driver)
		driver.Pod.Terminating = true
		return model.Result{}
	}
	pod := find(w.Pods, func(p *Pod) bool { return p.UID == removal.UID })
	if pod == nil || pod.Terminating {
		return model.Result{}
	}
	if pod.Role == model.Launcher { // KubeVirt's webhook turns an eviction into a mark
		if vmi := find(w.KubeVirt.VMIs, func(vmi *model.VMI) bool { return vmi.UID == pod.VMIUID }); vmi != nil {
			vmi.Evacuating = true
		}
		return model.Result{}
	}
	if budget := w.budgetOf(pod); budget != nil && !removal.Force {
		if budget.DisruptionsAllowed == 0 {
			return model.Result{Err: fmt.Sprintf("the budget %s allows no disruption", budget.Name), Refused: true}
		}
		budget.DisruptionsAllowed--
	}
	w.judgePodRemoval(*pod)
	w.judgeReplicaRemoved(*pod)
	w.judgeMemberStopped(w.Host(pod.Node), pod)
	if pod.Manifest != nil {
		w.specs = with(w.specs, pod.UID, *pod)
	}
	pod.Terminating = true
	return model.Result{}
}

func (w *World) createPod(create model.CreatePod) model.Result {
	pod, evicted := w.specs[create.UID]
	switch existing := find(w.Pods, func(p *Pod) bool { return p.Ref == create.Ref }); {
	case existing != nil && existing.UID == create.UID:
		return conflict()
	case existing == nil && evicted:
		pod.UID = "pod-" + w.newID()
		w.AddPod(pod)
	}
	return model.Result{}
}

// budgetOf returns the budget that an eviction of the pod is charged to, or nil.
func (w *World) budgetOf(pod *Pod) *model.Budget {
	budget := find(w.Budgets, func(b *model.Budget) bool { return b.Namespace == pod.Namespace && b.Selector.Matches(pod.Labels) })
	if budget == nil || pod.Pending {
		return nil
	}
	// An unready pod goes free of charge only if the budget has enough healthy ones, or says AlwaysAllow.
	satisfied := budget.DesiredHealthy > 0 && budget.CurrentHealthy >= budget.DesiredHealthy
	if !pod.Ready && (satisfied || budget.AllowsUnready) {
		return nil
	}
	return budget
}

func (w *World) scale(scale model.Scale) {
	for i := range w.Pods {
		if scale.To == 0 && w.Pods[i].OwnerUID == ownerUID(scale.Name) {
			w.Pods[i].Terminating = true
		}
	}
}

func (w *World) setRunStrategy(version string, set model.SetRunStrategy) model.Result {
	vm := w.vm(set.Ref)
	if vm == nil {
		return notFound()
	}
	if version != vm.ResourceVersion {
		return conflict()
	}
	wasHalted := vm.RunStrategy == model.RunHalted
	if !wasHalted {
		w.virt.strategies[vm.Ref] = vm.RunStrategy
	}
	vm.RunStrategy = set.RunStrategy
	if wasHalted && w.API.RewritesRunStrategy {
		vm.RunStrategy = w.virt.strategies[vm.Ref]
	}
	if set.Hostname != nil {
		vm.HasHostname = *set.Hostname != ""
		w.virt.hostnames[vm.Ref] = *set.Hostname
	}
	vm.Mark = set.Mark
	vm.MarkDamaged = false
	return model.Result{}
}

func (w *World) setReplicas(version string, set model.SetReplicas) model.Result {
	v := w.Volume(set.Name)
	if v == nil {
		return notFound()
	}
	if version != v.ResourceVersion {
		return conflict()
	}
	v.NumberOfReplicas = cmp.Or(set.NumberOfReplicas, v.NumberOfReplicas)
	v.OfflineRebuilding = cmp.Or(set.OfflineRebuilding, v.OfflineRebuilding)
	v.Mark = set.Mark
	v.MarkDamaged = false
	return model.Result{}
}

func (w *World) removeReplica(removal model.RemoveReplica) {
	v := w.Volume(removal.Volume.Name)
	if v == nil {
		return
	}
	v.Replicas = slices.DeleteFunc(slices.Clone(v.Replicas), func(r model.Replica) bool { return r.Name == removal.Replica })
	if !slices.ContainsFunc(v.Replicas, model.Replica.HoldsData) {
		w.harm("storage: the last copy of %s is deleted", v.Name)
	}
}

func (w *World) countPods() map[model.Owner]model.OwnerState {
	states := map[model.Owner]model.OwnerState{}
	for _, pod := range w.Pods {
		state := states[pod.Owner]
		if !pod.Terminating {
			state.Wanted++
		}
		if !pod.Terminating && pod.Ready {
			state.Ready++
		}
		states[pod.Owner] = state
	}
	return states
}
