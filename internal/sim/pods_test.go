package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

// newSiteWithBarePods gives n0 two pods without a controller. The one that has a volume must stop.
func newSiteWithBarePods(t *testing.T, sabotage hooks) *site {
	w := newSite(t, setup{nodes: 3, etcd: 3, limit: 1, lag: tick / 2, hooks: sabotage})
	volume := w.NewVolume("history", GoodReplica("n0"), GoodReplica("n1"), GoodReplica("n2"))
	volume.OfflineRebuilding = "ignored"
	w.Longhorn.Volumes = append(w.Longhorn.Volumes, volume)
	w.replicas[volume.Name] = volume.NumberOfReplicas
	for i, claims := range [][]model.Ref{nil, {volume.Claim}} {
		pod := w.NewPod(fmt.Sprint("bare", i), "n0")
		pod.OwnerUID, pod.Manifest, pod.Claims = "", []byte("{}"), claims
		w.AddPod(pod)
	}
	w.Commit()
	return w
}

func TestNoCrashLosesAPodWithoutAController(t *testing.T) {
	play := func(t *testing.T, at int, fault func(*Host)) []crashPoint {
		w := newSiteWithBarePods(t, hooks{})
		passed := w.strikeAt(at, fault)
		w.orderReboot(w.Hosts[0])
		w.finish(t)
		for _, name := range []string{"bare0", "bare1"} {
			assert.True(t, slices.ContainsFunc(w.Pods, func(pod Pod) bool { return pod.Name == name && !pod.Terminating }), name)
		}
		return *passed
	}
	points := play(t, -1, nil)
	require.Contains(t, fmt.Sprint(points), model.VerbCreatePod)
	for i, point := range points {
		t.Run(fmt.Sprintf("kill at %d %+v", i, point), func(t *testing.T) { play(t, i, (*Host).StartAgent) })
		t.Run(fmt.Sprintf("power cut at %d %+v", i, point), func(t *testing.T) { play(t, i, func(h *Host) { h.powerCycle(4 * tick) }) })
	}
}

func TestTheJudgeNoticesADestroyedPod(t *testing.T) {
	w := newSiteWithBarePods(t, hooks{read: func(_ *watcher, c *model.Cluster) {
		for i := range c.Pods {
			c.Pods[i].OwnerUID = "imagined"
		}
	}})
	w.orderReboot(w.Hosts[0])
	w.Run(time.Minute)
	assert.Contains(t, fmt.Sprint(w.Harms), "pod: bare0 has no controller, and is removed without being saved")
}
