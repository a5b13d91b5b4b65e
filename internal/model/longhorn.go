package model

import (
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
	// KeepsDiskStatus is set if this version shows a disk as it was before a boot, until it has looked at it.
	KeepsDiskStatus bool
	// RebuildsOffline is the setting offline-replica-rebuilding, which each volume may override.
	RebuildsOffline bool
	// ReplenishmentWait is how long Longhorn waits for a failed replica to return, before it builds a new one.
	ReplenishmentWait time.Duration
	Nodes             map[string]StorageNode
	Volumes           []Volume
	BackingImages     []BackingImage
	// OwnPods are Longhorn's manager and instance managers on this node.
	OwnPods []Pod

	// The plan sets the rest. OwnManagerDown says that this node's manager does not run in this boot.
	OwnManagerDown bool
	// Stale is set if Longhorn calls this node ready all the same. Any manager would correct that
	// at once, so none runs, and every status may be from before a power cut.
	Stale bool
}

// RebuildsDetached reports whether Longhorn attaches the volume by itself to rebuild it.
func (l Longhorn) RebuildsDetached(volume Volume) bool {
	return volume.OfflineRebuilding == OfflineEnabled || l.RebuildsOffline && volume.OfflineRebuilding != OfflineDisabled
}

// The values of Volume.OfflineRebuilding. An empty one means OfflineIgnored.
const (
	OfflineEnabled  = "enabled"
	OfflineDisabled = "disabled"
	OfflineIgnored  = "ignored" // the site's setting applies
)

// BackingImage is a file that volumes are built on. Their replicas hold only what differs from it.
type BackingImage struct {
	Ref
	Size   int64
	Copies []ImageCopy
}

// ImageCopy is a BackingImage's file on one disk.
type ImageCopy struct {
	Disk     string
	Ready    bool
	Failed   bool // neither is set while it is being copied, or while Longhorn has not looked at it
	Progress int  // in percent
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

// IsStarting reports whether Longhorn has yet to look at the node or at one of its disks. It
// does that for the disks half a minute after its manager has started there.
func (n StorageNode) IsStarting() bool {
	return !n.Ready || slices.ContainsFunc(n.Disks, func(disk Disk) bool { return disk.Unchecked })
}

// HasDisk reports whether one of its disks has that UUID.
func (n StorageNode) HasDisk(uuid string) bool {
	return slices.ContainsFunc(n.Disks, func(disk Disk) bool { return disk.UUID == uuid })
}

// HasReadyDisk reports whether it has that disk, and Longhorn has found it ready.
func (n StorageNode) HasReadyDisk(uuid string) bool {
	return slices.ContainsFunc(n.Disks, func(disk Disk) bool { return disk.UUID == uuid && disk.Ready })
}

// Disk is one disk of a StorageNode.
type Disk struct {
	UUID  string
	Ready bool
	// Unchecked is set if it is not ready only because Longhorn has not looked at it since
	// its node came up. Available then means nothing, and Schedulable is only what the spec allows.
	Unchecked   bool
	Schedulable bool
	Available   int64
	Tags        []string
}

// MayTakeData reports whether Longhorn puts data on the disk, or may once it has looked at it.
func (d Disk) MayTakeData() bool { return (d.Ready || d.Unchecked) && d.Schedulable }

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
	Owner              string   // the node whose manager alone can attach it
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

// InUse reports whether the volume is attached, or about to be. Longhorn rebuilds it then.
func (v Volume) InUse() bool { return !v.Detached || len(v.Workloads) > 0 }

// HasReplicaOn reports whether the node has a replica of the volume, in whatever state.
func (v Volume) HasReplicaOn(node string) bool {
	return slices.ContainsFunc(v.Replicas, func(r Replica) bool { return r.Node == node })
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
	Originals         []string `json:"originals"` // the names of the replicas that held the data
	// Nodes are where those were. A live migration gives each replica a new name.
	Nodes []string `json:"nodes,omitempty"`
}

// IsOriginal reports whether the replica is one that the agent has not added.
func (m CopyMark) IsOriginal(r Replica) bool {
	return slices.Contains(m.Originals, r.Name) || slices.Contains(m.Nodes, r.Node) || r.Node == m.Node
}

// Workload is the controller of some pods.
type Workload struct {
	Ref
	Kind     string `json:"kind"`
	Replicas int    `json:"replicas"`
}
