package workload

import (
	"maps"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/storage"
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
	Forecast rule.Forecast
}

// pods finds the pods to evict, and names the budgets that hold them back.
func pods(f *node, vms VMWork) (PodWork, rule.Verdict) {
	work := PodWork{KeptClaims: map[model.Ref]bool{}, Budgets: newBudgets(f), history: rule.Recall[podHistory](f.Clock, "").next(f)}
	rule.Remember(f.Clock, "", work.history)
	v := rule.Open()
	var scaled []model.Pod // they go when their workload is scaled to zero
	for _, pod := range f.Cluster.Pods {
		usesBackend := f.storage.Owns(pod.Claims...)
		volume, goesOffline := f.storage.OfflineVolume(pod.Claims...)
		exempt := f.isExempt(pod, usesBackend)
		hung := false
		if !exempt || pod.Role == model.Launcher || pod.Role == model.InstanceManager {
			var termination rule.Verdict
			hung, termination = checkTermination(f, pod)
			v.Add(termination)
		}
		if work.history.cameLate(pod) { // there may be no end to such pods
			v.Discount(rule.About(ds.KindPod, pod.Ref))
		}
		transfer := awaitTransfer(f, pod)
		v.Add(transfer)
		loss := lossByEviction(f, pod, work.Budgets)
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
			v.Add(work.spare(f, pod, loss, usesBackend))
		case pod.Terminating && f.hasSaved(pod):
			work.Remake = append(work.Remake, pod)
		case work.history.keepsReturning(pod):
			work.keep(pod)
			v.Warn(rule.About(ds.KindPod, pod.Ref), ds.ReasonPodReturns, "its controller puts it back on this node despite the cordon, so it is left here",
				"remove its toleration or its nodeName")
		case goesOffline && slices.ContainsFunc(volume.Workloads, func(w model.Workload) bool { return mustScale(volume, w) }):
			scaled = append(scaled, pod)
			if len(pod.EmptyDirs) > 0 {
				work.Forecast.Add(model.Evict, ds.KindPod, pod.Ref, evictionNote(pod, "its workload is scaled to zero"))
			}
		case goesOffline:
			work.EvictLast = append(work.EvictLast, pod)
			work.Forecast.Add(model.Evict, ds.KindPod, pod.Ref, evictionNote(pod, "its volume goes offline"))
		default:
			work.planEviction(pod)
		}
	}
	// Longhorn never releases an instance manager that serves a pod that stays, or
	// that has a last copy. A driver's restart has no need to stop the replicas.
	keepsVolumeHere := f.storage.Owns(slices.Collect(maps.Keys(work.KeptClaims))...)
	managersStay := keepsVolumeHere || f.Mode.StopsEverything() || len(f.storage.Offline) > 0 || f.Op.Kind == ds.Rollout
	if managersStay || f.storage.KeepsManagers {
		work.InstanceManagers = nil
	}
	work.holdBackNeeded(f, vms, scaled)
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
	w.Forecast.Add(model.Evict, ds.KindPod, pod.Ref, evictionNote(pod))
}

func (f *node) hasSaved(pod model.Pod) bool {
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
func (f *node) isExempt(pod model.Pod, usesBackend bool) bool {
	switch {
	case pod.Role == model.Resident || pod.Labels[model.SkipDrainLabel] == "true":
		return true
	case f.Op.Kind == ds.Rollout && !f.rolloutEvicts(pod):
		return true
	case f.Mode.StopsEverything() && !usesBackend:
		// These stop with the host, and the kubelet starts them again at power-on.
		return pod.Essential || pod.StorageServer || slices.Contains(f.storage.Namespaces, pod.Namespace)
	}
	// With no successor, such a pod would take with it what the drain and the way back need.
	// A storage server goes all the same, since its budget is what protects its data.
	return pod.Essential && pod.Pinned && !pod.StorageServer && !usesBackend && f.Op.Kind != ds.Rollout
}

func (f *node) rolloutEvicts(pod model.Pod) bool {
	return slices.ContainsFunc(f.Config.Rollouts, func(r model.Rollout) bool {
		return f.Demand.Rolls(r.Ref) && r.Evict != nil && r.Evict.Matches(pod.Labels)
	})
}

// dependents is what the VMs and pods that have yet to leave this node rely on.
type dependents struct {
	moving, stopping bool // some VMI is
	claims           map[model.Ref]bool
	// otherStorage is set if one of them uses storage that is not Longhorn's.
	otherStorage bool
}

// holdBackNeeded moves the pods that others still rely on from Evict to HeldBack.
func (w *PodWork) holdBackNeeded(f *node, vms VMWork, scaled []model.Pod) {
	if !slices.ContainsFunc(w.Evict, func(pod model.Pod) bool { return pod.Essential || pod.StorageServer }) {
		return
	}
	d := findDependents(f, vms, slices.Concat(w.Evict, w.EvictLast, w.Remake, w.Transfers, scaled))
	var due []model.Pod
	for _, pod := range w.Evict {
		// A budget keeps one pod of the service up, so its others need not wait for the downtime of VMs.
		budget, charged := w.Budgets.Charged(pod)
		hasStandIn := charged && budget.DesiredHealthy > 0
		forKubeVirt := pod.Essential && (d.moving || d.stopping && !hasStandIn)
		if !pod.Terminating && (forKubeVirt || d.isServedBy(pod, f.storage)) {
			w.HeldBack = append(w.HeldBack, pod)
		} else {
			due = append(due, pod)
		}
	}
	w.Evict = due
}

func findDependents(f *node, vms VMWork, leaving []model.Pod) dependents {
	d := dependents{
		moving:   len(vms.Migrate)+len(vms.Evacuate)+vms.Unsettled > 0,
		stopping: len(vms.Stop)+vms.StoppedLaunchers > 0,
		claims:   map[model.Ref]bool{},
	}
	var claims []model.Ref
	for _, pod := range leaving {
		if pod.StorageServer { // it may use a share manager, but two servers must not wait for each other
			for _, claim := range pod.Claims {
				d.claims[claim] = true
			}
			continue
		}
		claims = append(claims, pod.Claims...)
		d.otherStorage = d.otherStorage || pod.MountsShare
	}
	for _, pod := range f.Cluster.Pods {
		if pod.Role == model.Launcher || pod.Role == model.Hotplug {
			claims = append(claims, pod.Claims...)
		}
	}
	for _, vmi := range f.Cluster.KubeVirt.VMIs {
		// When the whole site stops, no server takes over for the VMs of the peers either.
		if vmi.Node == f.Self() || f.Mode == rule.SiteShutdown && f.Nodes[vmi.Node].Ready {
			claims = append(claims, vmi.Claims...)
		}
	}
	for _, claim := range claims {
		d.claims[claim] = true
		d.otherStorage = d.otherStorage || !f.storage.Owns(claim)
	}
	return d
}

// isServedBy knows the users of a share manager. Any other server may be behind any storage but Longhorn's.
func (d dependents) isServedBy(pod model.Pod, work storage.Work) bool {
	if pod.SharedVolume == "" {
		return pod.StorageServer && d.otherStorage
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(d.claims)), func(claim model.Ref) bool { return work.Claims[claim] == pod.SharedVolume })
}

type podTerminating struct {
	rule.Condition
	uid string
}

// checkTermination gives a pod that is shutting down its grace period. Once it has outlasted that by
// drain.stallTimeout it is hung: only the reboot will clear it, so it holds nothing up.
func checkTermination(f *node, pod model.Pod) (hung bool, v rule.Verdict) {
	v = rule.Open()
	if !pod.Terminating {
		return false, v
	}
	subject := rule.About(ds.KindPod, pod.Ref)
	overdue := f.LapsedOrComplete(podTerminating{uid: pod.UID}, pod.GracePeriod+f.Config.StallTimeout)
	// A guest may still run in a launcher, and no reboot follows a rollout.
	mustEnd := pod.Role == model.Launcher || f.Op.Kind == ds.Rollout
	if !overdue || mustEnd {
		v.Reached(subject, "terminating", 1)
		v.Allow(pod.GracePeriod)
		return false, v
	}
	v.Warn(subject, ds.ReasonPodHung, "it has not ended within its grace period and drain.stallTimeout, so it is not waited for",
		"see its events; a dead mount is the usual cause")
	return true, v
}

// awaitTransfer is closed while the pod copies an image or a disk. That shows no
// progress, so a drain that waits long for it steps aside. Only a deadline cuts it short.
func awaitTransfer(f *node, pod model.Pod) rule.Verdict {
	v := rule.Open()
	if pod.Transfer == "" || pod.Pending || pod.Terminating || f.Hurries() || f.Op.Kind == ds.Rollout && !f.rolloutEvicts(pod) {
		return v
	}
	// The API does not tell a server that has a client from one that waits for one.
	message, remedy := " runs in it", "wait, or delete its DataVolume or claim"
	switch pod.Transfer {
	case model.CDIUpload:
		message += ", or it waits for a client, which it does for ever"
		remedy = "finish the upload or the clone, or delete its DataVolume or claim"
	case model.VMExport:
		message += ", or it waits for a client, also after a download"
		remedy = "delete the VirtualMachineExport, or wait for its ttlDuration, which is 2h by default"
	case model.BackingImageTransfer:
		message += ", or it waits for a client"
		remedy = "let it finish, or delete the BackingImage"
	}
	v.Wait(rule.About(ds.KindPod, pod.Ref), ds.ReasonTransferRunning, string(pod.Transfer)+message, remedy)
	return v
}
