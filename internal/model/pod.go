package model

import (
	"encoding/json"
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
	Owner           Owner  // zero if it has none
	VMIUID          string // of the VMI that a launcher runs
	Claims          []Ref
	EtcdVersion     string // from its image's tag, if it is the static pod of etcd
	Pending         bool
	Initializing    bool // it is Pending, but an init container has started
	Ready           bool
	Run             ContainerRun
	Terminating     bool
	GracePeriod     time.Duration // set once it is terminating
	ToleratesCordon bool
	// Pinned is set if its selector, affinity, tolerations, devices and volumes fit no other node that takes pods now.
	Pinned bool
	// Essential pods stop VMs and detach volumes, so they go after the VMs, if at all.
	Essential bool
	// StorageServer is set if it serves volumes to other pods, so it goes after them.
	StorageServer bool
	// SharedVolume names the Longhorn volume that it serves, if it is a share manager.
	SharedVolume string
	// MountsShare is set if it mounts a file server's share without a claim.
	MountsShare bool
	// Transfer is set if it copies an image or a disk. An eviction would lose that work.
	Transfer Transfer
	// EmptyDirs names those of its emptyDir volumes that are on disk, and so outlast a boot.
	EmptyDirs []string
	// NotSafeToEvict is set if its annotation for the cluster autoscaler says so.
	NotSafeToEvict bool
	// EndsByItself is set for a job: an ordinary pod that is not restarted once it has succeeded.
	EndsByItself bool
	// DoNotDisruptUntil is when its annotation for Karpenter ends. It is zero without one.
	DoNotDisruptUntil time.Time
	// Manifest creates it again on this node. It is nil if the pod has a controller, or if a new one could not take its place.
	Manifest json.RawMessage
	Requests Resources // set for launchers

	// ReplicaSet is set for a Deployment's pod. Both it and Owner stay while the pod is Released.
	ReplicaSet  string
	Replacement Replacement
	Argo        ArgoOptions
	// RefusesReplacement is set if its ReplaceFirstAnnotation says so.
	RefusesReplacement bool
	// HasExclusiveClaim is set if a pod on another node could not mount one of its claims at the same time.
	HasExclusiveClaim bool
	// HostPorts and AntiAffinity are set for a Deployment's pod. If it has any, FeasibleNodes has the peers that it would fit but for those.
	HostPorts     []HostPort
	AntiAffinity  []AntiAffinity
	FeasibleNodes []string
	// Finished is set for the only such pod that is listed: a Released one, which nothing else would delete.
	Finished bool
}

// Saved is what the record keeps of a pod that has a Manifest.
func (p Pod) Saved() SavedPod { return SavedPod{Ref: p.Ref, UID: p.UID, Manifest: p.Manifest} }

// Transfer is what a pod copies, in words for people.
type Transfer string

// The transfers.
const (
	CDIImport            Transfer = "a CDI import"
	CDIUpload            Transfer = "a CDI upload or clone"
	CDIClone             Transfer = "a CDI clone"
	VMExport             Transfer = "the export of a VM"
	BackingImageTransfer Transfer = "the upload or download of a backing image"
)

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

// ContainerRun is one run of a pod's first container. A pod outlasts a boot, with
// its old status until the kubelet has looked at it again, but a run does not.
type ContainerRun struct {
	ID        string // empty while it does not run
	StartedAt time.Time
}

// SeenRun is a run of one of Longhorn's pods, and the boot in which the agent has first seen it. Its JSON is a stored format.
type SeenRun struct {
	ID     string `json:"id"`
	BootID string `json:"bootID"`
	// Manager is set for longhorn-manager, and not for an instance manager.
	Manager bool `json:"manager,omitempty"`
}

// IsLonghornManager reports whether the pod is that of Longhorn's DaemonSet longhorn-manager.
func (p Pod) IsLonghornManager() bool {
	return p.Role == Resident && p.Labels["app"] == "longhorn-manager"
}

// RunsLonghorn reports whether the pod belongs in Longhorn.OwnPods.
func (p Pod) RunsLonghorn() bool { return p.Role == InstanceManager || p.IsLonghornManager() }
