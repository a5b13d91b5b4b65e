package gate

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// OfflineWork is the workloads that are scaled to zero while their volume is
// offline. Evicting their pods would not do: the successors would attach the
// volume again from another node.
type OfflineWork struct {
	// Reads are needed, because no watch shows what owns a pod's owner.
	Reads     []ScaleRead
	ScaleDown []ScaleDown

	forecast forecast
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
	*Facts
	work OfflineWork
}

// offline finds out, before anything is disturbed, whether the pods that use offline volumes can be stopped.
func offline(f Facts, storage StorageWork, pods PodWork) (OfflineWork, rule.Verdict) {
	g := offlineGate{Facts: &f}
	v := rule.Open()
	for _, volume := range storage.Offline {
		if pods.KeptClaims[volume.Claim] {
			v.Add(cannotGoOffline(volume, "a pod that stays on this node uses it"))
			continue
		}
		usedOnPeer := !volume.Detached && !slices.Contains(volume.AttachedTo, f.Self())
		for _, owner := range volume.Workloads {
			switch {
			case mustScale(volume, owner):
				v.Add(g.planScaleDown(volume, owner))
			case usedOnPeer && owner.Kind != string(ds.KindVM) && !f.isHotpluggedBy(volume, owner):
				v.Add(cannotGoOffline(volume, fmt.Sprintf("a pod on %s uses it that cannot be scaled down", f.NodeNames(volume.AttachedTo...))))
			}
		}
	}
	return g.work, v
}

// isHotpluggedBy reports whether the owner is the launcher of a VMI that has the volume plugged in.
// The volume's user is then a pod that the launcher owns, and it goes when the VMI is stopped.
func (f *Facts) isHotpluggedBy(volume model.Volume, owner model.Workload) bool {
	usedByVMI := slices.ContainsFunc(f.Cluster.KubeVirt.VMIs, func(vmi model.VMI) bool { return slices.Contains(vmi.Claims, volume.Claim) })
	return usedByVMI && owner.Kind == string(ds.KindPod)
}

// mustScale reports whether the owner's pods would start again elsewhere. Those
// of a strict-local volume cannot, so an eviction is enough for them.
func mustScale(volume model.Volume, owner model.Workload) bool {
	return !volume.StrictLocal && (owner.Kind == "ReplicaSet" || owner.Kind == "StatefulSet")
}

func (g *offlineGate) planScaleDown(volume model.Volume, owner model.Workload) rule.Verdict {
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
		g.work.forecast.add(model.Stop, ds.KindPod, owner.Ref, "the pods of this "+owner.Kind+" use the volume "+volume.Name)
	}
	return v
}

func cannotGoOffline(volume model.Volume, why string) rule.Verdict {
	v := rule.Open()
	v.Block(rule.About(ds.KindVolume, volume.Ref), ds.ReasonVolumeAttached, "it must go offline, but "+why,
		fmt.Sprintf("stop that workload yourself, or annotate the volume %s=copy", model.LastCopyAnnotation))
	return v
}
