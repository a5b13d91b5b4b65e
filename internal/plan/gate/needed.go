package gate

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// dependents is what the VMs and pods that have yet to leave this node rely on.
type dependents struct {
	moving, stopping bool // some VMI is
	claims           map[model.Ref]bool
	// otherStorage is set if one of them uses storage that is not Longhorn's.
	otherStorage bool
}

// holdBackNeeded moves the pods that others still rely on from Evict to HeldBack.
func (w *PodWork) holdBackNeeded(f Facts, mode Mode, vms VMWork, scaled []model.Pod) {
	if !slices.ContainsFunc(w.Evict, func(pod model.Pod) bool { return pod.Essential || pod.StorageServer }) {
		return
	}
	d := findDependents(f, mode, vms, slices.Concat(w.Evict, w.EvictLast, w.Remake, w.Transfers, scaled))
	var due []model.Pod
	for _, pod := range w.Evict {
		// A budget keeps one pod of the service up, so its others need not wait for the downtime of VMs.
		budget, charged := w.Budgets.Charged(pod)
		hasStandIn := charged && budget.DesiredHealthy > 0
		forKubeVirt := pod.Essential && (d.moving || d.stopping && !hasStandIn)
		if !pod.Terminating && (forKubeVirt || d.isServedBy(pod, f.Cluster.Longhorn)) {
			w.HeldBack = append(w.HeldBack, pod)
		} else {
			due = append(due, pod)
		}
	}
	w.Evict = due
}

func findDependents(f Facts, mode Mode, vms VMWork, leaving []model.Pod) dependents {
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
		if vmi.Node == f.Self() || mode == SiteShutdown && f.Nodes[vmi.Node].Ready {
			claims = append(claims, vmi.Claims...)
		}
	}
	ofLonghorn := longhornClaims(f.Cluster.Longhorn)
	for _, claim := range claims {
		d.claims[claim] = true
		d.otherStorage = d.otherStorage || !ofLonghorn[claim]
	}
	return d
}

// isServedBy knows the users of a share manager. Any other server may be behind any storage but Longhorn's.
func (d dependents) isServedBy(pod model.Pod, longhorn model.Longhorn) bool {
	if pod.SharedVolume == "" {
		return pod.StorageServer && d.otherStorage
	}
	return slices.ContainsFunc(longhorn.Volumes, func(volume model.Volume) bool {
		return volume.Name == pod.SharedVolume && d.claims[volume.Claim]
	})
}

func longhornClaims(longhorn model.Longhorn) map[model.Ref]bool {
	claims := make(map[model.Ref]bool, len(longhorn.Volumes))
	for _, volume := range longhorn.Volumes {
		claims[volume.Claim] = true
	}
	return claims
}
