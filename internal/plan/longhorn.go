package plan

// Longhorn is what Longhorn's objects say.
type Longhorn struct {
	Installed      bool
	Namespace      string // of its own pods
	NoRebuilds     bool   // concurrent-replica-rebuild-per-node-limit is 0
	EvictsAll      bool   // node-drain-policy is block-for-eviction
	OfflineRebuild bool   // this version can rebuild a detached volume
	Nodes          map[string]StorageNode
	Volumes        []Volume
}

// StorageNode is a Longhorn Node.
type StorageNode struct {
	Ready           bool
	AllowScheduling bool
	Tags            []string
	Disks           []Disk
	// Managers holds, by data engine, whether the node's instance manager runs.
	Managers map[string]bool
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
	Version            string
	Claim              Ref
	Policy             string // LastCopyAnnotation, from the volume or else its claim
	Engine             string // the data engine
	Layout             string // set when it is not plain replication
	Wanted             int
	Size               int64
	Attached, Detached bool     // neither while it changes over
	On                 []string // the nodes that it is attached to, or attaching or migrating to
	Faulted            bool
	Standby            bool // it follows a backup: it has no user, and Longhorn keeps it attached
	StrictLocal        bool
	Unplaceable        bool // Longhorn finds no disk for a new replica
	NodeTags, DiskTags []string
	OfflineRebuilding  string
	Mark               *CopyMark
	Users              []Workload // the owners of the pods that use it
	Replicas           []Replica
}

func (v Volume) copiedBy(node string) bool { return v.Mark != nil && v.Mark.Node == node }

// Replica is one replica that is active and not being deleted.
type Replica struct {
	Name, Node, Disk string
	Written          bool // it has been healthy
	Failed           bool
	Doubtful         bool // it has not been healthy since it last failed
	Running          bool
	Retries          int
	Mode             string // as the volume's running engine reports it: RW, WO, ERR or nothing
	Rebuilding       bool
	Progress         int
	From             []string // the nodes that a rebuild reads
}

// CopyMark is left on a Volume, before or with the change that adds a copy.
type CopyMark struct {
	Node              string   `json:"node"`
	Wanted            int      `json:"replicas"`
	OfflineRebuilding string   `json:"offlineRebuilding,omitempty"`
	Originals         []string `json:"originals"`
}

// Workload is the controller of some pods.
type Workload struct {
	Ref
	Kind     string `json:"kind"`
	Replicas int    `json:"replicas"`
}
