package model

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// PodRole tells the pods apart that a drain treats differently.
type PodRole int

// The roles.
const (
	Ordinary        PodRole = iota
	Resident                // a DaemonSet's, a mirror pod, one of Longhorn's for a backing image, or the agent's own
	Launcher                // virt-launcher, which runs a VMI
	Hotplug                 // holds a hot-plugged disk of a running VMI
	InstanceManager         // runs Longhorn's engines and replicas
)

// Pod is a pod on this node that has not finished.
type Pod struct {
	Ref
	UID             string
	Labels          labels.Set
	Role            PodRole
	OwnerUID        string // of its controller
	VMIUID          string // of the VMI that a launcher runs
	Claims          []Ref
	Pending         bool
	Ready           bool
	Terminating     bool
	GracePeriod     time.Duration // set once it is terminating
	ToleratesCordon bool
	// Pinned is set if its selector, affinity, tolerations and devices fit no other node that takes pods now.
	Pinned bool
	// Essential pods stop VMs and detach volumes, so they go after the VMs, if at all.
	Essential bool
	// StorageServer is set if it serves volumes to other pods, so it goes after them.
	StorageServer bool
	// SharedVolume names the Longhorn volume that it serves, if it is a share manager.
	SharedVolume string
	// MountsShare is set if it mounts a file server's share without a claim.
	MountsShare bool
	// Transfer says what it copies, such as "a CDI import". An eviction would lose that work.
	Transfer  string
	EmptyDirs []string  // the names of those volumes
	Requests  Resources // set for launchers
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	Ref
	ResourceVersion    string
	Selector           labels.Selector
	Observed           bool // the status belongs to the current spec
	DisruptionsAllowed int
	CurrentHealthy     int
	DesiredHealthy     int
	ExpectedPods       int
	AllowsUnready      bool // unhealthyPodEvictionPolicy is AlwaysAllow
}
