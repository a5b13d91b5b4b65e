package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// Ref names an object.
type Ref struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// Cluster is what has been read from the API server. Every list is in a stable order.
type Cluster struct {
	// Near is set when Self, Turns, Kured and Drivers are current. They are
	// watched at all times; the rest only while Decision.Watch asks for it.
	Near bool
	// Whole is set when everything is current. Otherwise Gaps says what is not.
	Whole bool
	Gaps  []Gap
	// Away is set when no API server answers even for this node's own Node.
	Away bool
	// Fresh is set when this was read for a Confirm step, and not from watches.
	Fresh bool

	Self    Node // UID is empty if there is no such Node
	Turns   Ledger
	Kured   []KuredLock
	Drivers []Driver

	Peers    []Node
	Pods     []Pod // on this node
	Budgets  []Budget
	KubeVirt KubeVirt
	Longhorn Longhorn
}

// Gap is a kind of object that is not known at present.
type Gap struct {
	Resource string
	Err      string // empty while the first read is under way
}

// The annotations and labels that people set, and those that the agent leaves.
const (
	RequestAnnotation     = "zedkube.io/request"
	HoldAnnotation        = "zedkube.io/hold"
	SiteHoldAnnotation    = "zedkube.io/site-hold"
	DrainPolicyAnnotation = "zedkube.io/drain-policy"
	LastCopyAnnotation    = "zedkube.io/last-copy"
	SkipDrainLabel        = "zedkube.io/skip-drain"

	CordonAnnotation    = "zedkube.io/cordoned"     // on a Node: the boot ID in which we cordoned it
	StatusAnnotation    = "zedkube.io/status"       // on a Node: phase and main blocker
	StopAnnotation      = "zedkube.io/stopped"      // on a VirtualMachine: a StopMark
	CopyAnnotation      = "zedkube.io/copied"       // on a Volume: a CopyMark
	MigrationAnnotation = "zedkube.io/drained-node" // on a migration that we made
)

// Node is a Kubernetes Node.
type Node struct {
	Name, UID, Version string
	Labels             labels.Set
	Marks              map[string]string // its zedkube.io annotations
	Ready              bool
	BootID             string
	Unschedulable      bool
	VirtHeartbeat      time.Time
}

func (n Node) cordonedByUs() bool {
	_, marked := n.Marks[CordonAnnotation]
	return marked
}

// tieBreaker is EVE's third etcd member, which is cordoned for good.
func (n Node) tieBreaker() bool { return n.Unschedulable && n.Labels["tie-breaker-node"] == "true" }

// virtLabel is set by KubeVirt on each node that can run VMs, "true" when it can now.
const virtLabel = "kubevirt.io/schedulable"

// PodRole tells the pods apart that a drain treats differently.
type PodRole int

// The roles.
const (
	Ordinary        PodRole = iota
	Resident                // a DaemonSet's, a mirror pod, or the agent's own
	Launcher                // runs a VM
	Hotplug                 // holds a disk of a running VM
	InstanceManager         // runs Longhorn's engines and replicas
)

// Pod is a pod on this node that has not finished.
type Pod struct {
	Ref
	UID             string
	Labels          labels.Set
	Role            PodRole
	Owner           string // its controller's UID
	VM              string // the UID of a launcher's VMI
	Claims          []Ref
	Pending         bool
	Ready           bool
	Terminating     bool
	ToleratesCordon bool
	// Essential pods stop VMs and detach volumes, so they run to the very end.
	Essential bool
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	Ref
	Version          string
	Selector         labels.Selector
	Current          bool // the status belongs to this spec
	Allowed          int
	Healthy, Desired int
	Expected         int
	AllowsUnready    bool
}

// KuredLock is one holder of kured's lock.
type KuredLock struct {
	Node    string // empty if the lock cannot be read
	Created time.Time
	TTL     time.Duration
}

// Driver is the state of one Rollout's DaemonSet on this node.
type Driver struct {
	Ref
	Problem  string // why it cannot be rolled
	Wanted   bool   // the DaemonSet places a pod here
	Revision string
	Pod      DriverPod
}

// DriverPod is a Driver's pod. UID is empty if there is none.
type DriverPod struct {
	Name, UID, Revision string
	Ready, Terminating  bool
	Failing             string // such as CrashLoopBackOff
}
