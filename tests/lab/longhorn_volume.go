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
	attached  string
	forUser   bool   // a pod holds the attachment, not a person or a rebuild
	migrating string // the target node
	unplaced  bool   // a copy is missing, and no node can take it
	share     shareManager
	backup    *backup // nil unless one runs

	changedAt  time.Time
	degradedAt time.Time
	created    int // copies added since the start

	version, reported int
	objects           volumeObjects
}

type replica struct {
	name, node string
	state      State
	healthyAt  time.Time
	failedAt   time.Time

	source    *replica // these three describe a rebuild
	startedAt time.Time
	steps     int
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

func (s *longhornModel) fail(v *volume, c *replica) {
	now := time.Now()
	c.state = Failed
	c.failedAt = now
	v.changedAt = now
	v.degradedAt = now
	s.enqueueReport(v)
}

func (s *longhornModel) remove(v *volume, c *replica) {
	v.copies = slices.DeleteFunc(v.copies, func(o *replica) bool { return o == c })
	v.changedAt = time.Now()
	s.enqueueReport(v)
}

// liveCopy returns a good copy that can be read now, other than except.
func (s *longhornModel) liveCopy(v *volume, except *replica) *replica {
	return v.find(func(c *replica) bool { return c != except && c.state == Healthy && s.managerRuns(c.node) })
}

func (s *longhornModel) cutRebuildFrom(v *volume, source *replica) {
	if c := v.first(Rebuilding); c != nil && c.source == source {
		s.lab.harm(RebuildCut, v.Name+" on "+c.node)
		s.fail(v, c)
	}
}

func (s *longhornModel) isLastCopy(v *volume, c *replica) bool {
	return c.state == Healthy && s.liveCopy(v, c) == nil
}

// loseCopy reports the harm that the loss of one copy does.
func (s *longhornModel) loseCopy(v *volume, c *replica) {
	s.cutRebuildFrom(v, c)
	if s.isLastCopy(v, c) {
		s.lab.harm(choose(v.attached == "", VolumeOffline, LastCopyGone), v.Name)
	}
}
