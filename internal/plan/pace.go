package plan

import (
	"math"
	"slices"
	"time"

	. "github.com/zedkube/zedkube/internal/model"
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

// evictionRoom returns how many pods may be evicted now.
func (d *decider) evictionRoom(j vmJob, pods []Pod) int {
	if len(pods) == 0 {
		return unpaced
	}
	running := 0
	for _, vm := range j.move {
		if slices.ContainsFunc(j.migrations[vm.Ref], func(m Migration) bool { return m.Phase == "Running" }) {
			running++
		}
	}
	if running == len(j.move) {
		return unpaced
	}
	if running < d.Cluster.KubeVirt.MigrationsPerNode && !d.lasted("head-start", headStart) {
		return 0
	}
	room := podsPerPeriod
	for key, a := range d.Attempts {
		if key.Verb == VerbRemovePod && (a.Running || !d.passed(a.Ended+pacePeriod)) {
			room--
		}
	}
	return room
}
