package workload

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/storage"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// OfflineWork is the workloads that are scaled to zero while their volume is
// offline. Evicting their pods would not do: the successors would attach the
// volume again from another node.
type OfflineWork struct {
	// Reads are needed, because no watch shows what owns a pod's owner.
	Reads     []ScaleRead
	ScaleDown []ScaleDown

	Forecast rule.Forecast
}

// ScaleRead asks what must be scaled to stop the pods of Owner.
type ScaleRead struct {
	Owner model.Workload
	// Repeat is set while the answer is an obstacle, which someone may remove.
	Repeat bool
}

// ScaleDown is a workload that must stop for the sake of a volume.
type ScaleDown struct {
	Volume model.Ref
	Target model.Workload
}

type offlineGate struct {
	*node
	work OfflineWork
}

// offline finds out, before anything is disturbed, whether the pods that use offline volumes can be stopped.
func offline(f *node, pods PodWork) (OfflineWork, rule.Verdict) {
	g := offlineGate{node: f}
	v := rule.Open()
	for _, volume := range f.storage.Offline {
		if pods.KeptClaims[volume.Claim] {
			v.Add(cannotGoOffline(volume, "a pod that stays on this node uses it"))
			continue
		}
		for _, owner := range volume.Workloads {
			switch {
			case mustScale(volume, owner):
				v.Add(g.planScaleDown(volume, owner))
			case volume.OnPeer && owner.Kind != string(ds.KindVM) && !f.isHotpluggedBy(volume, owner):
				v.Add(cannotGoOffline(volume, fmt.Sprintf("a pod on %s uses it that cannot be scaled down", f.NodeNames(volume.AttachedTo...))))
			}
		}
	}
	return g.work, v
}

// isHotpluggedBy reports whether the owner is the launcher of a VMI that has the volume plugged in.
// The volume's user is then a pod that the launcher owns, and it goes when the VMI is stopped.
func (f *node) isHotpluggedBy(volume storage.Offline, owner model.Workload) bool {
	usedByVMI := slices.ContainsFunc(f.Cluster.KubeVirt.VMIs, func(vmi model.VMI) bool { return slices.Contains(vmi.Claims, volume.Claim) })
	return usedByVMI && owner.Kind == string(ds.KindPod)
}

// mustScale reports whether the owner's pods would start again elsewhere. Those
// of a strict-local volume cannot, so an eviction is enough for them.
func mustScale(volume storage.Offline, owner model.Workload) bool {
	return !volume.Pinned && (owner.Kind == "ReplicaSet" || owner.Kind == "StatefulSet")
}

func (g *offlineGate) planScaleDown(volume storage.Offline, owner model.Workload) rule.Verdict {
	read := g.LastAttempt(model.ReadScale{Workload: owner})
	target := read.Workload
	answered := read.Version == g.Op.ID && (!read.Running || read.Failed() || target.Name != "")
	hasSiblings := target.Kind == "StatefulSet" && target.Replicas > 1
	g.work.Reads = append(g.work.Reads, ScaleRead{Owner: owner, Repeat: hasSiblings || read.NotPermitted})

	v := rule.Open()
	switch {
	case !answered:
		v.Unknown(rule.About(ds.KindVolume, volume.Ref), ds.ReasonReading,
			fmt.Sprintf("it must go offline, and it is not yet known whether its user %s can be stopped", owner), "wait for the read")
	case read.NotPermitted:
		v.Block(rule.About(ds.KindVolume, volume.Ref), ds.ReasonLastCopy,
			fmt.Sprintf("it must go offline, and these credentials may not stop its user %s", owner), model.GrantStopWorkloads.Cure())
	case read.Failed():
		return cannotGoOffline(volume, fmt.Sprintf("its user %s cannot be scaled: %s", owner, read.Err))
	case hasSiblings:
		return cannotGoOffline(volume, fmt.Sprintf("its user is one of %d pods of %s, and cannot be stopped alone", target.Replicas, target))
	default:
		g.work.ScaleDown = append(g.work.ScaleDown, ScaleDown{Volume: volume.Ref, Target: target})
		g.work.Forecast.Add(model.Stop, ds.KindPod, owner.Ref, "the pods of this "+owner.Kind+" use the volume "+volume.Name)
	}
	return v
}

func cannotGoOffline(volume storage.Offline, why string) rule.Verdict {
	v := rule.Open()
	v.Block(rule.About(ds.KindVolume, volume.Ref), ds.ReasonVolumeAttached, "it must go offline, but "+why,
		fmt.Sprintf("stop that workload yourself, or annotate the volume %s=copy", model.LastCopyAnnotation))
	return v
}

// scaleDown stops the workloads that use a volume which goes offline.
func (d *actor) scaleDown() rule.Verdict {
	v := rule.Open()
	for _, s := range d.work.Offline.ScaleDown {
		v.InProgress(rule.About(ds.KindVolume, s.Volume), ds.ReasonStopping, "stopping the pods that use it")
		workload := s.Target
		recorded := slices.IndexFunc(d.Journal.Scaled, func(w model.Workload) bool { return w.Ref == workload.Ref && w.Kind == workload.Kind })
		switch {
		case recorded >= 0: // the record has its size from before
			workload = d.Journal.Scaled[recorded]
		case workload.Replicas == 0:
			continue
		default:
			d.Journal.Scaled = append(d.Journal.Scaled, workload)
		}
		scale := model.Scale{Workload: workload, From: workload.Replicas, To: 0}
		v.Add(rule.Failure(scale, d.Queue.RunToSuccess(scale, "down/"+d.Op.ID, rule.MaxBackoff)))
	}
	return v
}

// scaleUp gives the workloads that were scaled to zero their size back.
func (r *actor) scaleUp() rule.Verdict {
	v := rule.Open()
	var left []model.Workload
	for _, workload := range r.Journal.Scaled {
		scale := model.Scale{Workload: workload, From: 0, To: workload.Replicas}
		attempt := r.Queue.RunToSuccess(scale, "up/"+r.Op.ID, rule.MaxBackoff)
		if attempt.Succeeded() {
			continue
		}
		left = append(left, workload)
		v.Add(rule.Failure(scale, attempt))
		v.InProgress(rule.About(ds.KindPod, workload.Ref), ds.ReasonRestoring, fmt.Sprintf("scaling the %s back to %d", workload.Kind, workload.Replicas))
	}
	r.Journal.Scaled = left
	return v
}

// newOwnerTimeout is how long an evicted pod's successor has to be placed, and to ask for its volume.
const newOwnerTimeout = time.Minute

type newOwnerAwaited struct {
	rule.Condition
	volume string
}

// awaitNewOwners keeps this node up until the volumes of evicted pods belong to the nodes of their successors. A detached
// volume keeps its owner, and only that node's manager can attach it, until Kubernetes calls the node NotReady.
// It returns the volumes whose pods are still to go, which the drain notes in Operation.MovingVolumes.
func awaitNewOwners(f *node, pods PodWork) (moving []string, v rule.Verdict) {
	v = rule.Open()
	if f.Mode.StopsEverything() || f.Op.Kind == ds.Rollout {
		return nil, v
	}
	for _, volume := range f.storage.Owned {
		switch {
		case pods.KeptClaims[volume.Claim]:
		case slices.ContainsFunc(pods.Evict, func(pod model.Pod) bool { return takesAlong(pod, volume) }):
			moving = append(moving, volume.Name)
		case slices.Contains(f.Op.MovingVolumes, volume.Name):
			v.Add(f.WaitAtMost(newOwnerAwaited{volume: volume.Name}, newOwnerTimeout, rule.About(ds.KindVolume, volume.Ref), ds.ReasonVolumeOwned,
				"only this node can attach it until its pod's successor has asked for it on another", "see why that pod has not started"))
		}
	}
	return moving, v
}

// takesAlong reports whether the pod will have a successor on a peer, which uses the volume or shares it out.
func takesAlong(pod model.Pod, volume storage.Volume) bool {
	uses := slices.Contains(pod.Claims, volume.Claim) || pod.SharedVolume == volume.Name
	return uses && !pod.Pinned && pod.OwnerUID != ""
}
