package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestTwoNodesOfAStoppedSiteComeBackWithoutTheThird(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newSite(t, setup{seed: seed, nodes: 3, etcd: 3, limit: 1, vmsPerNode: 1, lag: time.Duration(seed%3) * tick / 2})
			for _, h := range w.Hosts {
				h.Inputs.Device.ShutdownKeepsPower = true
				w.orderShutdown(h)
			}
			isStopped := func(h *Host) bool { return h.Seen.Status.Phase == ds.Complete }
			allStopped := func() bool { return !slices.ContainsFunc(w.Hosts, func(h *Host) bool { return !isStopped(h) }) }
			require.True(t, w.runUntil(3*time.Minute, allStopped), "%v", w.unrest())

			first, second, third := w.Hosts[0], w.Hosts[1], w.Hosts[2]
			w.orderReboot(first)
			w.Run([]time.Duration{0, tick, 10 * tick, 10 * time.Minute}[seed%4])
			w.orderReboot(second)
			bothAreBack := func() bool {
				return first.reboots == 1 && second.reboots == 1 && first.Seen.Status.Phase == ds.Idle && second.Seen.Status.Phase == ds.Idle
			}
			require.True(t, w.runUntil(20*time.Minute, bothAreBack), "%v", w.unrest())
			require.True(t, isStopped(third), "the third node is %s", third.Seen.Status.Phase)

			w.orderReboot(third)
			require.True(t, w.runUntil(10*time.Minute, func() bool { return third.reboots == 1 }), "%v", w.unrest())
			w.finish(t)
		})
	}
}
