package longhorn

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	lh "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	rebuildLimitSetting = "concurrent-replica-rebuild-per-node-limit"
	drainPolicySetting  = "node-drain-policy"
	versionSetting      = "current-longhorn-version"
)

type replica struct {
	model.Replica
	volume, engine string
}

// engine is a volume's current engine, while it runs. Its maps are by replica name.
type engine struct {
	name     string
	modes    map[string]string
	rebuilds map[string]rebuild
}

type rebuild struct {
	progress int
	sources  []string
}

type node struct {
	model.StorageNode
	name string
}

// manager is a running instance manager that can hold replicas.
type manager struct{ node, engine string }

type setting struct{ namespace, name, value string }

// dataEngine fills in what versions before 1.6 leave out.
func dataEngine(name lh.DataEngineType) string { return string(cmp.Or(name, lh.DataEngineTypeV1)) }

func holds(conditions []lh.Condition, kind string, status lh.ConditionStatus) bool {
	return slices.ContainsFunc(conditions, func(c lh.Condition) bool { return c.Type == kind && c.Status == status })
}

func convertVolume(v *lh.Volume) (model.Volume, bool) {
	volume := model.Volume{Ref: kube.RefOf(v), ResourceVersion: v.ResourceVersion, Policy: v.Annotations[model.LastCopyAnnotation],
		DataEngine: dataEngine(v.Spec.DataEngine), NumberOfReplicas: v.Spec.NumberOfReplicas, Size: v.Spec.Size,
		Attached: v.Status.State == lh.VolumeStateAttached, Detached: v.Status.State == lh.VolumeStateDetached && v.Spec.NodeID == "",
		Faulted: v.Status.Robustness == lh.VolumeRobustnessFaulted, StrictLocal: v.Spec.DataLocality == lh.DataLocalityStrictLocal,
		Unschedulable: holds(v.Status.Conditions, lh.VolumeConditionTypeScheduled, lh.ConditionStatusFalse),
		NodeTags:      v.Spec.NodeSelector, DiskTags: v.Spec.DiskSelector, OfflineRebuilding: string(v.Spec.OfflineRebuilding),
		Standby: v.Status.IsStandby, Mark: kube.ReadMark[model.CopyMark](v.Annotations, model.CopyAnnotation)}
	if layout := v.Spec.DataLayout.Type; layout != "" && layout != lh.VolumeDataLayoutTypeReplicated {
		volume.Layout = string(layout)
	} else if volume.DataEngine != string(lh.DataEngineTypeV1) && volume.DataEngine != string(lh.DataEngineTypeV2) {
		volume.Layout = "data engine " + volume.DataEngine
	}
	for _, name := range []string{v.Status.CurrentNodeID, v.Spec.NodeID, v.Status.CurrentMigrationNodeID, v.Spec.MigrationNodeID, v.Status.CurrentEngineNodeID} {
		if name != "" && !volume.Detached && !slices.Contains(volume.AttachedTo, name) {
			volume.AttachedTo = append(volume.AttachedTo, name)
		}
	}
	// The two timestamps mark what is only history.
	if k := v.Status.KubernetesStatus; k.LastPVCRefAt == "" {
		volume.Claim = model.Ref{Namespace: k.Namespace, Name: k.PVCName}
		for _, w := range k.WorkloadsStatus {
			user := model.Workload{Ref: model.Ref{Namespace: k.Namespace, Name: w.WorkloadName}, Kind: w.WorkloadType}
			if k.LastPodRefAt == "" && w.PodStatus != "Succeeded" && w.PodStatus != "Failed" && !slices.Contains(volume.Workloads, user) {
				volume.Workloads = append(volume.Workloads, user)
			}
		}
	}
	return volume, v.DeletionTimestamp == nil
}

// convertReplica leaves out the inactive clones of a migration or an engine
// upgrade, which share their data with an active replica.
func convertReplica(r *lh.Replica) (replica, bool) {
	return replica{volume: r.Spec.VolumeName, engine: r.Spec.EngineName, Replica: model.Replica{
		Name: r.Name, Node: r.Spec.NodeID, Disk: r.Spec.DiskID, WasHealthy: r.Spec.HealthyAt != "", Failed: r.Spec.FailedAt != "",
		FailedSinceHealthy: r.Spec.LastFailedAt != "" && !later(r.Spec.LastHealthyAt, r.Spec.LastFailedAt),
		Running:            r.Status.CurrentState == lh.InstanceStateRunning, RebuildRetries: r.Spec.RebuildRetryCount,
	}}, r.Spec.Active && r.DeletionTimestamp == nil
}

// later is false if either time is missing or cannot be read.
func later(a, b string) bool {
	first, errA := time.Parse(time.RFC3339, a)
	second, errB := time.Parse(time.RFC3339, b)
	return errA == nil && errB == nil && first.After(second)
}

func convertEngine(e *lh.Engine) (engine, bool) {
	out := engine{name: e.Name, modes: make(map[string]string, len(e.Status.ReplicaModeMap))}
	for name, mode := range e.Status.ReplicaModeMap {
		out.modes[name] = string(mode)
	}
	replicaAt := func(address string) string {
		for _, addresses := range []map[string]string{e.Status.CurrentReplicaAddressMap, e.Spec.ReplicaAddressMap} {
			for name, a := range addresses {
				if a == strings.TrimPrefix(address, "tcp://") {
					return name
				}
			}
		}
		return ""
	}
	for address, status := range e.Status.RebuildStatus {
		if status == nil || !status.IsRebuilding && status.State != "complete" {
			continue
		}
		sources := status.FromReplicaAddressList
		if len(sources) == 0 {
			sources = []string{status.FromReplicaAddress} //nolint:staticcheck // all that versions before 1.11 have
		}
		r := rebuild{progress: min(max(status.Progress, 0), 100)}
		for _, source := range sources {
			r.sources = append(r.sources, replicaAt(source))
		}
		if name := replicaAt(address); status.IsRebuilding || out.modes[name] == string(lh.ReplicaModeWO) {
			if out.rebuilds == nil {
				out.rebuilds = map[string]rebuild{}
			}
			out.rebuilds[name] = r
		}
	}
	return out, e.DeletionTimestamp == nil && e.Status.CurrentState == lh.InstanceStateRunning
}

func convertNode(n *lh.Node) (node, bool) {
	out := node{name: n.Name, StorageNode: model.StorageNode{Tags: n.Spec.Tags, AllowScheduling: n.Spec.AllowScheduling && !n.Spec.EvictionRequested,
		Ready: holds(n.Status.Conditions, lh.NodeConditionTypeReady, lh.ConditionStatusTrue)}}
	for _, name := range slices.Sorted(maps.Keys(n.Status.DiskStatus)) {
		status, spec := n.Status.DiskStatus[name], n.Spec.Disks[name]
		if status == nil {
			continue
		}
		out.Disks = append(out.Disks, model.Disk{UUID: status.DiskUUID, Tags: spec.Tags, Available: status.StorageAvailable,
			Ready:       holds(status.Conditions, lh.DiskConditionTypeReady, lh.ConditionStatusTrue),
			Schedulable: spec.AllowScheduling && holds(status.Conditions, lh.DiskConditionTypeSchedulable, lh.ConditionStatusTrue)})
	}
	return out, true
}

func convertManager(m *lh.InstanceManager) (manager, bool) {
	return manager{node: m.Spec.NodeID, engine: dataEngine(m.Spec.DataEngine)},
		m.Status.CurrentState == lh.InstanceManagerStateRunning && m.DeletionTimestamp == nil && m.Spec.Type != "engine"
}

func convertSetting(s *lh.Setting) (setting, bool) {
	return setting{s.Namespace, s.Name, strings.TrimSpace(s.Value)},
		slices.Contains([]string{rebuildLimitSetting, drainPolicySetting, versionSetting}, s.Name)
}
