package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/sim"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// BenchmarkDecide times one decision in mid-drain.
func BenchmarkDecide(b *testing.B) {
	for _, size := range []struct{ nodes, volumes int }{{3, 100}, {3, 1000}, {3, 10000}, {30, 1000}, {500, 1000}, {500, 10000}} {
		b.Run(fmt.Sprintf("nodes=%d/volumes=%d", size.nodes, size.volumes), func(b *testing.B) {
			w := busySite(size.nodes, size.volumes)
			defer w.Close()
			host := w.Host("n3")
			host.StartAgent()
			host.Submit(model.Request{Origin: model.Origin{Source: "cli"}, Kind: model.KindReboot})
			require.NoError(b, w.Settle())
			require.Equal(b, ds.WaitingForReplicas, host.Seen.Status.Phase)

			snapshot, now := host.Snapshot()
			b.ReportAllocs()
			for b.Loop() {
				plan.Decide(snapshot, now)
			}
		})
	}
}

// busySite gives n3 100 pods, 10 VMs and a copy of every volume. Of ten volumes
// one rebuilds, and one is degraded with no room on any peer, which makes the
// rules look at every node.
func busySite(nodes, volumes int) *sim.World {
	config := model.Config{DrainTimeout: time.Hour, StallTimeout: time.Hour, MinPeerCopies: 1, RebuildStartTimeout: time.Hour, LastCopy: model.LastCopyWait, MaxUnavailable: 1,
		Commands: map[model.HostCommand]bool{model.RunReboot: true}}
	w := sim.New(1, sim.Timing{Tick: time.Millisecond}, config)
	for _, controller := range []sim.Controller{sim.Migration, sim.Storage, sim.Deployment} {
		w.Paused[controller] = true
	}
	for i := range nodes {
		w.AddNode(fmt.Sprint("n", i+1))
	}
	for i := range volumes {
		v := w.NewVolume(fmt.Sprint("v", i), sim.GoodReplica("n3"), sim.GoodReplica("n1"), sim.GoodReplica("n2"))
		switch i % 10 {
		case 0:
			v.Replicas[2] = sim.RebuildingReplica("n2", "n3")
			v.Replicas[2].Progress = 40
		case 1:
			v.Replicas = v.Replicas[:2]
			v.Size = 1000
		}
		sim.Attach(&v, "n1")
		w.Longhorn.Volumes = append(w.Longhorn.Volumes, v)
	}
	for i := range 100 {
		w.AddPod(w.NewPod(fmt.Sprint("pod", i), "n3"))
	}
	for i := range 10 {
		w.AddVMI(w.NewVMI(fmt.Sprint("vm", i), "n3"))
	}
	w.Commit()
	return w
}
