package lab

import (
	"slices"
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	corev1 "k8s.io/api/core/v1"
)

type volume struct {
	Volume
	wanted  int
	offline longhorn.VolumeOfflineRebuilding

	copies    []*replica
	users     map[string]*corev1.Pod // by name
	owner     string                 // the one node whose manager acts on it
	stage     stage
	node      string // where it attaches, is attached or detaches
	attached  string // where its engine runs
	forUser   bool   // a pod holds the attachment, not a person or a rebuild
	migrating string // the target node
	unplaced  bool   // a copy is missing, and no node can take it
	share     shareManager
	backup    *backup // nil unless one runs

	stageAt        time.Time
	changedAt      time.Time
	rebuiltAt      time.Time
	degradedAt     time.Time
	created        int // copies added since the start
	failedRebuilds int

	version, reported int
	objects           volumeObjects
}

// inUse reports whether a pod that has a node needs the volume.
func (v *volume) inUse() bool {
	for _, pod := range v.users {
		if pod.Spec.NodeName != "" && !finished(pod) {
			return true
		}
	}
	return false
}

// engineShows reports whether the volume's objects say that its engine runs.
func (v *volume) engineShows() bool { return v.stage >= engineStarted && v.stage <= faulted }

// reaches reports whether a pod on the node can mount the volume.
func (v *volume) reaches(node string) bool {
	return v.attached == node || v.SharedFrom != "" && v.attached != ""
}

func (v *volume) find(match func(*replica) bool) *replica {
	if i := slices.IndexFunc(v.copies, match); i >= 0 {
		return v.copies[i]
	}
	return nil
}

func (v *volume) copyOn(node string) *replica {
	return v.find(func(c *replica) bool { return c.node == node })
}

// first returns the copy in that state that has been healthy for longest.
func (v *volume) first(state State) (found *replica) {
	for _, c := range v.copies {
		if c.state == state && (found == nil || c.healthyAt.Before(found.healthyAt)) {
			found = c
		}
	}
	return found
}

func (v *volume) count(state State) (count int) {
	for _, c := range v.copies {
		if c.state == state {
			count++
		}
	}
	return count
}

// enqueueReport has the volume's objects written again.
func (s *longhornModel) enqueueReport(v *volume) {
	v.version++
	s.reports.Add(v)
	s.lab.wakeModels()
}

// liveCopy returns a good copy that can be read now, other than except.
func (s *longhornModel) liveCopy(v *volume, except *replica) *replica {
	return v.find(func(c *replica) bool { return c != except && c.state == Healthy && s.runsInstances(c.node) })
}

func (s *longhornModel) isLastCopy(v *volume, c *replica) bool {
	return c.state == Healthy && s.liveCopy(v, c) == nil
}
