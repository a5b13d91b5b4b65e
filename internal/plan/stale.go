package plan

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

func (m *machine) discardStaleStorage() {
	longhorn := &m.cluster.Longhorn
	node, known := longhorn.Nodes[m.self().Name]
	if !known || !m.cluster.NodeHealthSynced {
		return
	}
	running := m.podsOfThisBoot(longhorn.OwnPods)
	hasHadManager, hasHadInstanceManager := m.storagePodsKnownHere()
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
	longhorn.Nodes[m.self().Name] = node
}

// storagePodsKnownHere reports which of Longhorn's pods the node is known to run. The record
// answers for a pod that has ended with the boot, and whose successor has yet to come.
func (m *machine) storagePodsKnownHere() (manager, instanceManager bool) {
	var isManager []bool
	for _, pod := range m.cluster.Longhorn.OwnPods {
		isManager = append(isManager, pod.IsLonghornManager())
	}
	for _, run := range m.record.StorageRuns {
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

// podsOfThisBoot returns those that are ready, by a status from this boot.
func (m *machine) podsOfThisBoot(pods []model.Pod) (ready []model.Pod) {
	if m.self().BootID != m.in.BootID {
		return nil
	}
	clock := m.clock(agentTimers)
	reportedAt := clock.Since(kubeletReported{})
	for _, pod := range pods {
		if !pod.Ready {
			continue
		}
		seen := slices.IndexFunc(m.record.StorageRuns, func(run model.SeenRun) bool { return run.ID == pod.Run.ID })
		switch {
		case seen >= 0 && m.record.StorageRuns[seen].BootID != m.in.BootID:
		case seen < 0 && m.seemsOlderThanBoot(pod.Run) && !clock.Passed(reportedAt+podStatusLag):
		default:
			ready = append(ready, pod)
			if seen < 0 {
				m.noteRun(pod)
			}
		}
	}
	return ready
}

// seemsOlderThanBoot is only a suspicion, since the clock may have been set since the run began. A run
// that lies ahead is from before a boot that has lost the time. A preview may be made on another host.
func (m *machine) seemsOlderThanBoot(run model.ContainerRun) bool {
	if run.StartedAt.IsZero() || m.in.isPreview {
		return false
	}
	return run.StartedAt.Before(m.now.BootedAt()) || run.StartedAt.After(m.now.Wall.Add(time.Second))
}

func (m *machine) noteRun(pod model.Pod) {
	if pod.Run.ID != "" {
		run := model.SeenRun{ID: pod.Run.ID, BootID: m.in.BootID, Manager: pod.IsLonghornManager()}
		m.record.StorageRuns = lastOf(append(m.record.StorageRuns, run), keptRuns)
	}
}
