package gate

import (
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// PodWork sorts the pods on this node by when they go.
type PodWork struct {
	Evict []model.Pod
	// EvictLast use a volume that goes offline, so their downtime starts last.
	EvictLast []model.Pod
	// Remake have no controller, and must stop. They are saved, go last too, and are made again on the way back.
	Remake []model.Pod
	// Staying go down with the host, since an eviction could only lose something.
	Staying []model.Pod
	// BudgetBlocksStops is set while a budget does not allow for a pod that goes last, stays or is held back.
	BudgetBlocksStops bool
	// HeldBack still serve a VM or a pod that has yet to go. They come into Evict once that has.
	HeldBack []model.Pod
	// Transfers copy an image or a disk, and no pod is evicted until they have finished.
	Transfers []model.Pod
	// InstanceManagers go after everything else.
	InstanceManagers []model.Pod
	// KeptClaims belong to pods that stay, so their volumes will not detach.
	KeptClaims map[model.Ref]bool
	Budgets    Budgets

	dryRuns  []model.Action
	history  podHistory
	forecast forecast
}

// pods finds the pods to evict, and names the budgets that hold them back.
func pods(f Facts, mode Mode, storage StorageWork, vms VMWork) (PodWork, rule.Verdict) {
	work := PodWork{KeptClaims: map[model.Ref]bool{}, Budgets: newBudgets(f, mode), history: f.Memory.pods.next(&f)}
	ofLonghorn := longhornClaims(f.Cluster.Longhorn)
	v := rule.Open()
	var scaled []model.Pod // they go when their workload is scaled to zero
	for _, pod := range f.Cluster.Pods {
		usesLonghorn := slices.ContainsFunc(pod.Claims, func(claim model.Ref) bool { return ofLonghorn[claim] })
		volume, goesOffline := storage.OfflineVolume(pod.Claims...)
		exempt := f.isExempt(pod, mode, usesLonghorn)
		hung := false
		if !exempt || pod.Role == model.Launcher || pod.Role == model.InstanceManager {
			var termination rule.Verdict
			hung, termination = checkTermination(&f, pod)
			v.Add(termination)
		}
		if work.history.cameLate(pod) { // there may be no end to such pods
			v.Discount(rule.About(ds.KindPod, pod.Ref))
		}
		transfer := awaitTransfer(&f, pod)
		v.Add(transfer)
		loss := lossByEviction(pod, mode, work.Budgets)
		switch {
		case pod.Role == model.Launcher || pod.Role == model.Hotplug: // they go with their VMI
		case !transfer.IsOpen():
			work.Transfers = append(work.Transfers, pod)
		case pod.Role == model.InstanceManager && !hung:
			work.InstanceManagers = append(work.InstanceManagers, pod)
		case loss != "" && f.Demand.Retires:
			work.keep(pod)
			v.Add(lostWithNode(pod, loss))
		case exempt || hung:
			work.keep(pod)
		case loss != "":
			v.Add(work.spare(&f, pod, loss, usesLonghorn))
		case pod.Terminating && f.hasSaved(pod):
			work.Remake = append(work.Remake, pod)
		case work.history.keepsReturning(pod):
			work.keep(pod)
			v.Warn(rule.About(ds.KindPod, pod.Ref), ds.ReasonPodReturns, "its controller puts it back on this node despite the cordon, so it is left here",
				"remove its toleration or its nodeName")
		case goesOffline && slices.ContainsFunc(volume.Workloads, func(w model.Workload) bool { return mustScale(volume, w) }):
			scaled = append(scaled, pod)
			if len(pod.EmptyDirs) > 0 {
				work.forecast.add(model.Evict, ds.KindPod, pod.Ref, evictionNote(pod, "its workload is scaled to zero"))
			}
		case goesOffline:
			work.EvictLast = append(work.EvictLast, pod)
			work.forecast.add(model.Evict, ds.KindPod, pod.Ref, evictionNote(pod, "its volume goes offline"))
		default:
			work.planEviction(pod)
		}
	}
	// Longhorn never releases an instance manager that serves a pod that stays, or
	// that has a last copy. A driver's restart has no need to stop the replicas.
	keepsVolumeHere := slices.ContainsFunc(f.Cluster.Longhorn.Volumes, func(volume model.Volume) bool { return work.KeptClaims[volume.Claim] })
	managersStay := keepsVolumeHere || mode.StopsEverything() || len(storage.Offline) > 0 || f.Op.Kind == ds.Rollout
	if managersStay || f.longhornKeepsManager() {
		work.InstanceManagers = nil
	}
	work.holdBackNeeded(f, mode, vms, scaled)
	v.Add(work.Budgets.Check(work.Evict))
	last := work.Budgets.Check(slices.Concat(scaled, work.EvictLast, work.Remake))
	last.Add(work.Budgets.checkStaying(work.Staying))
	last.Add(work.Budgets.checkNow(work.HeldBack))
	work.BudgetBlocksStops = !last.IsOpen()
	v.Add(last)
	return work, v
}

func (w *PodWork) planEviction(pod model.Pod) {
	w.Evict = append(w.Evict, pod)
	w.forecast.add(model.Evict, ds.KindPod, pod.Ref, evictionNote(pod))
}

func (f *Facts) hasSaved(pod model.Pod) bool {
	return slices.ContainsFunc(f.Op.SavedPods, func(saved model.SavedPod) bool { return saved.UID == pod.UID })
}

func (w *PodWork) keep(pod model.Pod) {
	for _, claim := range pod.Claims {
		w.KeptClaims[claim] = true
	}
}

// evictionNote adds to the notes what the eviction loses.
func evictionNote(pod model.Pod, notes ...string) string {
	if len(pod.EmptyDirs) > 0 {
		notes = append(notes, "it loses the data in emptyDir "+strings.Join(pod.EmptyDirs, ", "))
	}
	return strings.Join(notes, "; ")
}

// isExempt reports whether the drain leaves the pod where it is.
func (f *Facts) isExempt(pod model.Pod, mode Mode, usesLonghorn bool) bool {
	switch {
	case pod.Role == model.Resident || pod.Labels[model.SkipDrainLabel] == "true":
		return true
	case f.Op.Kind == ds.Rollout && !f.rolloutEvicts(pod):
		return true
	case mode.StopsEverything() && !usesLonghorn:
		// These stop with the host, and the kubelet starts them again at power-on.
		return pod.Essential || pod.StorageServer || pod.Namespace == f.Cluster.Longhorn.Namespace
	}
	// With no successor, such a pod would take with it what the drain and the way back need.
	// A storage server goes all the same, since its budget is what protects its data.
	return pod.Essential && pod.Pinned && !pod.StorageServer && !usesLonghorn && f.Op.Kind != ds.Rollout
}

func (f *Facts) rolloutEvicts(pod model.Pod) bool {
	return slices.ContainsFunc(f.Config.Rollouts, func(r model.Rollout) bool {
		return f.Demand.Rolls(r.Ref) && r.Evict != nil && r.Evict.Matches(pod.Labels)
	})
}
