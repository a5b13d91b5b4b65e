package sim

import (
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// story is one operation on n0, which has VMs to move, one to stop, and a sole copy.
type story struct {
	play    func(*site, *Host)
	reboots int
	version string
}

func stories() map[string]story {
	annotate := func(w *site, h *Host) {
		w.Node(h.Name).Annotations = map[string]string{model.RequestAnnotation: "reboot"}
		w.Commit()
	}
	failToReboot := func(w *site, h *Host) {
		w.AddFault(StepFault{Match: isAction, Result: &model.Result{Err: "exit status 1"}})
		w.orderReboot(h)
	}
	backOut := func(w *site, h *Host) {
		w.requestDrain(h)
		w.runUntil(2*time.Minute, func() bool { return h.boots > 0 || h.Seen.EVE.Status == ds.StateComplete })
		w.withdrawDrain(h)
	}
	return map[string]story{
		"reboot":        {(*site).orderReboot, 1, "1"},
		"update":        {(*site).orderUpdate, 1, "2"},
		"rollout":       {func(w *site, _ *Host) { w.releaseDriver("v2") }, 0, "1"},
		"annotation":    {annotate, 1, "1"},
		"failed action": {failToReboot, 0, "1"},
		"back-out":      {backOut, 0, "1"},
	}
}

// crashPoint is the moment before or after one of n0's durable writes and steps.
type crashPoint struct {
	what  string
	after bool
}

// playWith plays the story with a fault at the crash point of that index, and returns those that it has passed.
func playWith(t *testing.T, s story, at int, fault func(*Host)) (w *site, points []crashPoint) {
	t.Helper()
	w = newSite(t, setup{nodes: 3, etcd: 3, limit: 1, vmsPerNode: 2, pinned: true, soleCopy: true, hostHooks: true, lag: tick / 2})
	passed := w.strikeAt(at, fault)
	s.play(w, w.Hosts[0])
	w.finish(t)
	require.Greater(t, len(*passed), at, "the fault has not struck")
	return w, *passed
}

// progress is all that tells one crash point from the next. The moment after one write is often that before another.
type progress struct {
	at     time.Duration
	steps  int
	record string
}

func progressOf(h *Host) progress {
	return progress{h.world.clock.now, len(h.Seen.Steps), string(h.record)}
}

// sample yields the crash points to try, with their indexes.
func sample(points []crashPoint) iter.Seq2[int, crashPoint] {
	return func(yield func(int, crashPoint) bool) {
		for i, point := range points {
			if (!testing.Short() || i%shortSample == 0) && !yield(i, point) {
				return
			}
		}
	}
}

// strikeAt sets a fault for n0's crash point of that index. The list that it returns grows as the points are passed.
func (w *site) strikeAt(at int, fault func(*Host)) *[]crashPoint {
	var points []crashPoint
	var last progress
	w.hooks.crashAt = func(h *Host, what string, after bool) func() {
		if h.Name != "n0" || progressOf(h) == last {
			return nil
		}
		last = progressOf(h)
		points = append(points, crashPoint{what, after})
		if len(points)-1 != at {
			return nil
		}
		return func() { fault(h) }
	}
	return &points
}

func TestACrashAtEveryWriteEndsInTheSamePlace(t *testing.T) {
	for name, s := range stories() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, points := playWith(t, s, -1, nil)
			require.Greater(t, len(points), 40)
			for i, point := range sample(points) {
				t.Run(fmt.Sprintf("kill at %d %+v", i, point), func(t *testing.T) {
					w, _ := playWith(t, s, i, (*Host).StartAgent)
					assert.Equal(t, s.reboots, w.Hosts[0].reboots)
					assert.Equal(t, s.version, w.Hosts[0].OSVersion)
					assert.Equal(t, "n0", w.nodeOf("pinned"))
					assert.Len(t, w.Volume("archive").Replicas, 1)
				})
				t.Run(fmt.Sprintf("power cut at %d %+v", i, point), func(t *testing.T) {
					w, _ := playWith(t, s, i, func(h *Host) { h.powerCycle(4 * tick) })
					assert.LessOrEqual(t, w.Hosts[0].reboots, s.reboots)
					assert.Equal(t, s.version, w.Hosts[0].OSVersion)
					assert.Len(t, w.Volume("archive").Replicas, 1)
				})
			}
		})
	}
}

func TestALostRecordStrandsNothing(t *testing.T) {
	s := stories()["reboot"]
	_, points := playWith(t, s, -1, nil)
	for i, point := range sample(points) {
		t.Run(fmt.Sprintf("at %d %+v", i, point), func(t *testing.T) {
			w, _ := playWith(t, s, i, func(h *Host) {
				h.LoseRecord()
				h.StartAgent()
			})
			assert.LessOrEqual(t, w.Hosts[0].reboots, 1)
			assert.Equal(t, "n0", w.nodeOf("pinned"))
		})
	}
}
