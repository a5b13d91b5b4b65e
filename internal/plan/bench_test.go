package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// BenchmarkDecide times one decision in mid-drain. The node has 100 pods, 10 VMs
// and a copy of every volume. Of ten volumes one rebuilds, and one is degraded
// with no room on any peer, which makes the rules look at every node.
func BenchmarkDecide(b *testing.B) {
	for _, size := range []struct{ nodes, volumes int }{{3, 100}, {3, 1000}, {3, 10000}, {30, 1000}, {500, 1000}, {500, 10000}} {
		b.Run(fmt.Sprintf("nodes=%d/volumes=%d", size.nodes, size.volumes), func(b *testing.B) {
			s := newSite(b)
			s.slow = true
			for i := 4; i <= size.nodes; i++ {
				s.addNodes(fmt.Sprint("n", i))
			}
			for i := range size.volumes {
				switch v := s.addVolume(fmt.Sprint("v", i), good(self), good("n1"), good("n2")); i % 10 {
				case 0:
					v.Replicas[2] = rebuilding("n2", 40)
				case 1:
					v.Replicas, v.Size = v.Replicas[:2], 1000
				}
			}
			for i := range 100 {
				s.addPod(fmt.Sprint("pod", i))
			}
			for i := range 10 {
				vm := s.addVM(fmt.Sprint("vm", i))
				for _, peer := range s.Cluster.Peers[2:] {
					vm.FeasibleNodes = append(vm.FeasibleNodes, peer.Name)
				}
			}
			s.ask(ds.Reboot)
			require.Equal(b, ds.WaitingForReplicas, s.last.Status.Phase)
			b.ReportAllocs()
			for b.Loop() {
				plan.Decide(s.Snapshot, s.now)
			}
		})
	}
}
