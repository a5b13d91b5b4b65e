package longhorn

import (
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

// Longhorn's objects outlast a boot, and say Ready and running until a manager corrects them. This file
// takes out of the facts what they say of this node without the evidence of a pod, so that no rule can go by it.

const (
	// keptRuns covers the manager and both data engines' instance managers, over a few restarts.
	keptRuns = 12
	// podStatusLag is far longer than a kubelet takes, after it has reported the Node, to report its pods.
	podStatusLag = 30 * time.Second
)

// DiscardStale returns Longhorn's objects without that, and the runs of its pods that have been seen by now. A preview
// may be made on another host, so it does not compare times with this one's boot.
func DiscardStale(f rule.Facts, seen []model.SeenRun, isPreview bool) (model.Longhorn, []model.SeenRun) {
	longhorn := f.Cluster.Longhorn
	node, known := longhorn.Nodes[f.Self()]
	if !known || !f.Cluster.NodeHealthSynced {
		return longhorn, seen
	}
	running, seen := podsOfThisBoot(f, seen, isPreview)
	hasHadManager, hasHadInstanceManager := podsKnownHere(longhorn.OwnPods, seen)
	if hasHadManager && !slices.ContainsFunc(running, model.Pod.IsLonghornManager) {
		longhorn.OwnManagerDown = true
		longhorn.Stale = node.Ready
		node.Ready = false
	}
	if hasHadInstanceManager {
		node.InstanceManagers = maps.Clone(node.InstanceManagers)
		maps.DeleteFunc(node.InstanceManagers, func(dataEngine string, _ bool) bool { return !servesDataEngine(running, dataEngine) })
	}
	longhorn.Nodes = maps.Clone(longhorn.Nodes)
	longhorn.Nodes[f.Self()] = node
	return longhorn, seen
}

// podsKnownHere reports which of Longhorn's pods the node is known to run. The record
// answers for a pod that has ended with the boot, and whose successor has yet to come.
func podsKnownHere(pods []model.Pod, seen []model.SeenRun) (manager, instanceManager bool) {
	var isManager []bool
	for _, pod := range pods {
		isManager = append(isManager, pod.IsLonghornManager())
	}
	for _, run := range seen {
		isManager = append(isManager, run.Manager)
	}
	return slices.Contains(isManager, true), slices.Contains(isManager, false)
}

func servesDataEngine(pods []model.Pod, dataEngine string) bool {
	return slices.ContainsFunc(pods, func(pod model.Pod) bool {
		label := pod.Labels["longhorn.io/data-engine"] // before Longhorn 1.6 one pod serves both
		return pod.Role == model.InstanceManager && (label == "" || label == dataEngine)
	})
}

type kubeletReported struct{ rule.Condition }

// podsOfThisBoot returns those of Longhorn's own that are ready, by a status from this boot. It adds their runs to those seen.
func podsOfThisBoot(f rule.Facts, seen []model.SeenRun, isPreview bool) (ready []model.Pod, seenNow []model.SeenRun) {
	if f.Cluster.Self.BootID != f.BootID {
		return nil, seen
	}
	reportedAt := f.Clock.Since(kubeletReported{})
	for _, pod := range f.Cluster.Longhorn.OwnPods {
		i := slices.IndexFunc(seen, func(run model.SeenRun) bool { return run.ID == pod.Run.ID })
		switch {
		case !pod.Ready, i >= 0 && seen[i].BootID != f.BootID:
		case i < 0 && !isPreview && seemsOlderThanBoot(pod.Run, f.Clock.Now()) && !f.Clock.Passed(reportedAt+podStatusLag):
		default:
			ready = append(ready, pod)
			if i < 0 && pod.Run.ID != "" {
				seen = append(slices.Clip(seen), model.SeenRun{ID: pod.Run.ID, BootID: f.BootID, Manager: pod.IsLonghornManager()})
			}
		}
	}
	return ready, seen[max(0, len(seen)-keptRuns):]
}

// seemsOlderThanBoot is only a suspicion, since the clock may have been set since the run began.
// A run that lies ahead is from before a boot that has lost the time.
func seemsOlderThanBoot(run model.ContainerRun, now model.Time) bool {
	return !run.StartedAt.IsZero() && (run.StartedAt.Before(now.BootedAt()) || run.StartedAt.After(now.Wall.Add(time.Second)))
}
