package drain

import (
	"math"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

// Migrations set the length of a drain, and each needs the scheduler and a
// kubelet to start its target pod. A flood of evictions would queue a hundred
// replacement pods ahead of it, so evictions fill the time between the starts.
const (
	headStart     = time.Second // the longest that evictions wait for migrations to start
	pacePeriod    = 250 * time.Millisecond
	podsPerPeriod = 5
	unpaced       = math.MaxInt
)

type migrationsStarting struct{ rule.Condition }

// evictionAllowance returns how many pods may be evicted now.
func (d *drainer) evictionAllowance() int {
	work := d.report.Work
	running := 0
	for _, move := range work.VMs.Migrate {
		if slices.ContainsFunc(move.Migrations.All, func(m model.Migration) bool { return m.Phase == "Running" }) {
			running++
		}
	}
	if len(work.Pods.Evict) == 0 || running == len(work.VMs.Migrate) {
		return unpaced
	}
	if running < d.Cluster.KubeVirt.MigrationsPerNode && !d.Clock.Lasted(migrationsStarting{}, headStart) {
		return 0
	}
	return podsPerPeriod - d.queue.Recent(model.VerbRemovePod, pacePeriod)
}
