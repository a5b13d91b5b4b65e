package gate

import (
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Work is what stands between this node and a finished drain.
type Work struct {
	Storage StorageWork
	Offline OfflineWork
	VMs     VMWork
	Pods    PodWork
	// MovingVolumes names the volumes that this node owns, and whose pods are to move to a peer.
	MovingVolumes []string
	// OrphanTurns are the entries in the Lease of nodes that seem to have been deleted.
	OrphanTurns []string
}

// survey finds the work. Storage comes first, since a volume that goes offline
// changes what happens to the VMs and pods that use it.
func survey(f Facts, mode Mode) (Work, Memory, rule.Verdict) {
	storageWork, storageVerdict := storage(f, mode)
	vmWork, vmVerdict := vms(f, mode, storageWork)
	podWork, podVerdict := pods(f, mode, storageWork, vmWork)
	offlineWork, offlineVerdict := offline(f, storageWork, podWork)
	moving, ownerVerdict := awaitNewOwners(f, mode, podWork)
	work := Work{Storage: storageWork, Offline: offlineWork, VMs: vmWork, Pods: podWork, MovingVolumes: moving}
	memory := Memory{rebuilds: storageWork.samples, pods: podWork.history, obstacles: vmWork.obstacles}
	return work, memory, rule.All(storageVerdict, vmVerdict, podVerdict, offlineVerdict, ownerVerdict, localData(f), forbiddenReads(f))
}

func forbiddenReads(f Facts) rule.Verdict {
	v := rule.Open()
	if forbidden := f.Cluster.Forbidden; len(forbidden) > 0 {
		v.Warn(rule.API(), ds.ReasonReadFailed, "the agent may not read "+strings.Join(forbidden, " or ")+", so it does not wait for those",
			"apply this release's RBAC; zedkube doctor lists what is missing")
	}
	return v
}

// DryRuns ask whether the VMIs and pods that only the agent can bring back would be admitted again.
func (w Work) DryRuns() (actions []model.Action) {
	for _, dryRun := range w.VMs.DryRuns {
		actions = append(actions, dryRun)
	}
	return append(actions, w.Pods.dryRuns...)
}

// Forecast lists what the drain will do to each object.
func (w Work) Forecast() []model.Item {
	return slices.Concat(w.Storage.forecast, w.VMs.forecast, w.Pods.forecast, w.Offline.forecast)
}

// Progress counts what is left.
func (w Work) Progress() ds.Progress {
	return ds.Progress{
		VMs:      len(w.VMs.Migrate) + len(w.VMs.Evacuate) + len(w.VMs.Stop) + w.VMs.Unsettled + w.VMs.StoppedLaunchers,
		Pods:     len(w.Pods.Evict) + len(w.Pods.EvictLast) + len(w.Pods.Remake) + len(w.Pods.HeldBack) + len(w.Pods.Transfers),
		Rebuilds: w.Storage.rebuilds,
	}
}

type forecast []model.Item

func (f *forecast) add(fate model.Fate, kind ds.Kind, ref model.Ref, note string) {
	*f = append(*f, model.Item{Fate: fate, Kind: kind, Ref: ref, Note: phrase.Clip(note)})
}
