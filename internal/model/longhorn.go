package model

import (
	"maps"
	"slices"
	"time"
)

// Longhorn is what Longhorn's objects say.
type Longhorn struct {
	Installed      bool
	Namespace      string // of its own pods
	NoRebuilds     bool   // concurrent-replica-rebuild-per-node-limit is 0
	EvictsAll      bool   // node-drain-policy is block-for-eviction
	EvictsLast     bool   // that policy has Longhorn move at least the last replicas off a cordoned node
	OfflineRebuild bool   // this version can rebuild a detached volume
	// ReplenishmentWait is how long Longhorn waits for a failed replica to return, before it builds a new one.
	ReplenishmentWait time.Duration
	Nodes             map[string]StorageNode
	Volumes           []Volume
}

// StorageNode is a Longhorn Node.
type StorageNode struct {
	Ready             bool
	AllowScheduling   bool
	EvictionRequested bool
	Tags              []string
	Disks             []Disk
	// InstanceManagers holds, by data engine, whether the node's instance manager runs.
	InstanceManagers map[string]bool
}

// RunsInstanceManager reports whether one runs for some data engine.
func (n StorageNode) RunsInstanceManager() bool {
	return slices.Contains(slices.Collect(maps.Values(n.InstanceManagers)), true)
}

// Disk is one disk of a StorageNode.
type Disk struct {
	UUID        string
	Ready       bool
	Schedulable bool
	Available   int64
	Tags        []string
}

// Volume is a Longhorn volume with its replicas.
type Volume struct {
	Ref
	ResourceVersion    string
	Claim              Ref
	Policy             string // LastCopyAnnotation, from the volume or else its claim
	DataEngine         string
	Layout             string // set when it is not plain replication
	NumberOfReplicas   int
	Size               int64
	Attached, Detached bool     // neither while it changes over
	AttachedTo         []string // the nodes that it is attached to, or attaching or migrating to
	Faulted            bool
	Standby            bool // it follows a backup: it has no user, and Longhorn keeps it attached
	StrictLocal        bool
	Unschedulable      bool // Longhorn finds no disk for a new replica
	NodeTags, DiskTags []string
	OfflineRebuilding  string
	Mark               *CopyMark  // nil if there is none, or if it is damaged
	MarkDamaged        bool       // it has a CopyAnnotation that cannot be read
	Workloads          []Workload // the owners of the pods that use it
	Replicas           []Replica
	Backups            []Backup // those that run
}

// Backup is a Longhorn backup in progress.
type Backup struct {
	Name     string
	Progress int // in percent
}

// CopiedBy reports whether that node's agent has added replicas, and not yet removed them.
func (v Volume) CopiedBy(node string) bool { return v.Mark != nil && v.Mark.Node == node }

// Replica is one replica that is active and not being deleted.
type Replica struct {
	Name, Node, Disk   string
	WasHealthy         bool // healthyAt is set
	Failed             bool
	FailedSinceHealthy bool // lastFailedAt is not before lastHealthyAt
	Running            bool
	RebuildRetries     int
	Mode               string // as the volume's running engine reports it: RW, WO, ERR or nothing
	Rebuilding         bool
	Progress           int      // of the rebuild, in percent
	RebuildFrom        []string // the nodes that the rebuild reads
}

// HoldsData reports whether the replica may be a current copy. It is the test
// for this node's replicas: one that may be the last must be treated as such.
func (r Replica) HoldsData() bool {
	return r.WasHealthy && !r.Failed && !r.Rebuilding && r.Mode != "ERR"
}

// CopyMark is left on a Volume, before or with the change that adds a replica.
// It holds what to go back to. Its JSON is a stored format.
type CopyMark struct {
	Node              string   `json:"node"`
	NumberOfReplicas  int      `json:"replicas"`
	OfflineRebuilding string   `json:"offlineRebuilding,omitempty"`
	Originals         []string `json:"originals"` // the names of the replicas that were there
	// Nodes are where those were. A live migration gives each replica a new name.
	Nodes []string `json:"nodes,omitempty"`
}

// Workload is the controller of some pods.
type Workload struct {
	Ref
	Kind     string `json:"kind"`
	Replicas int    `json:"replicas"`
}
