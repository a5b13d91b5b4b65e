package lab

import (
	"cmp"
	"time"
)

// LonghornTimes are the delays of the Longhorn model. Each comment ends with what a
// running Longhorn takes. A default is about a tenth of that, and no less than 0.1 s.
type LonghornTimes struct {
	Reaction        time.Duration // until a manager acts on a change: 0.1 to 0.2 s
	ManagerStart    time.Duration // from the kubelet's report until longhorn-manager's container runs: it depends on the node
	ManagerProbe    time.Duration // from then until its pod is ready: likewise
	DiskMonitor     time.Duration // from the manager's start until it looks at the disks: 30 s
	InstanceManager time.Duration // from the creation of its pod until it runs: seconds

	Attach        time.Duration // in the state attaching, at the least: not measured
	ModeMap       time.Duration // from then until the engine lists its replicas: 5 s
	Detach        time.Duration // in the state detaching: 1 to 2 s
	NextTicket    time.Duration // from then until the next pod's ticket arrives: it depends on Kubernetes
	OfflineTicket time.Duration // until an offline rebuild attaches the volume: 3 s
	Faulted       time.Duration // for which a volume that has lost its engine is faulted: 1 s
	DeadReplica   time.Duration // for which the engine shows a replica without power as RW: 20 s

	RebuildStart    time.Duration // for which a replica runs before the engine lists it as WO: 11 to 15 s
	RebuildEnd      time.Duration // for which a rebuild stands at 99%: 5 to 10 s
	HealthyAt       time.Duration // from RW until healthyAt, and from that until the robustness: 0.8 s
	RebuildTicket   time.Duration // for which the volume stays attached after that: 2 s
	ReuseBackoff    time.Duration // from one reuse of a replica until the next; it doubles, up to three times this: 1 min
	EvictionRequest time.Duration // until a node's evictionRequested reaches its replicas: 19 s
}

func (t LonghornTimes) withDefaults() LonghornTimes {
	const ms = time.Millisecond
	return LonghornTimes{
		Reaction:        cmp.Or(t.Reaction, 150*ms),
		ManagerStart:    cmp.Or(t.ManagerStart, 1000*ms),
		ManagerProbe:    cmp.Or(t.ManagerProbe, 300*ms),
		DiskMonitor:     cmp.Or(t.DiskMonitor, 3000*ms),
		InstanceManager: cmp.Or(t.InstanceManager, 400*ms),
		Attach:          cmp.Or(t.Attach, 100*ms),
		ModeMap:         cmp.Or(t.ModeMap, 500*ms),
		Detach:          cmp.Or(t.Detach, 200*ms),
		NextTicket:      cmp.Or(t.NextTicket, 1000*ms),
		OfflineTicket:   cmp.Or(t.OfflineTicket, 300*ms),
		Faulted:         cmp.Or(t.Faulted, 100*ms),
		DeadReplica:     cmp.Or(t.DeadReplica, 2000*ms),
		RebuildStart:    cmp.Or(t.RebuildStart, 1200*ms),
		RebuildEnd:      cmp.Or(t.RebuildEnd, 500*ms),
		HealthyAt:       cmp.Or(t.HealthyAt, 100*ms),
		RebuildTicket:   cmp.Or(t.RebuildTicket, 200*ms),
		ReuseBackoff:    cmp.Or(t.ReuseBackoff, 6000*ms),
		EvictionRequest: cmp.Or(t.EvictionRequest, 1900*ms),
	}
}

// lasted reports whether the delay has passed. None applies until the site is up, since a test finds Longhorn at rest.
func (s *longhornModel) lasted(since time.Time, delay time.Duration) bool {
	return s.lab.began.Load() == nil || s.lab.due(since.Add(delay))
}

// shownFor is lasted for a state of a volume. It also waits for the volume's objects, so that a busy machine skips no state.
func (s *longhornModel) shownFor(v *volume, since time.Time, delay time.Duration) bool {
	return s.lab.began.Load() == nil || v.reported == v.version && s.lasted(since, delay)
}
