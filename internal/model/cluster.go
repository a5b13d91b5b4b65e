package model

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// Cluster is what has been read from the API server. Every list is in a stable
// order. A field means something only while the flag that covers it is set.
type Cluster struct {
	// Copy is watched at all times, and has a Synced of its own. A fresh read takes it from the watch.
	Copy RecordCopy

	// SelfSynced covers Self, Lease and Drivers, which are watched at all times.
	SelfSynced bool
	// PeersSynced covers Peers. They are watched only during an operation.
	PeersSynced bool
	// NodeHealthSynced covers KubeVirt.Installed, Longhorn.Nodes and Longhorn.OwnPods, which say with Self whether the node is up.
	NodeHealthSynced bool
	// AllSynced covers every field but Copy, and implies the other flags.
	AllSynced bool
	// Unsynced lists the resources that are watched but not current.
	Unsynced []Unsynced
	// APIUnreachable is set when no API server answers for this node's own Node, or in a fresh read for the Nodes.
	// A missing kubeconfig or a refusal is a failed read, but does not set it.
	APIUnreachable bool
	// Fresh is set when this was read for a Confirm step, and not from watches.
	Fresh bool

	Self    Node // UID is empty if there is no such Node
	Lease   Lease
	Drivers []Driver

	// OrdersSynced covers Orders. They are watched at all times.
	OrdersSynced bool
	Orders       []Order
	// ServerTime is the time by the API server's clock, which stamps the Orders and the heartbeats. It is zero if unknown.
	ServerTime   time.Time
	Certificates Certificates

	Peers []Node
	// Owners have a Synced of their own, since only the baseline and the replacing of pods need them.
	Owners Owners
	Tools  []ToolWork // on any node

	Pods         []Pod // on this node
	Budgets      []Budget
	Attachments  []Attachment  // to this node
	LocalVolumes []LocalVolume // of this node
	CSIDrivers   []string      // of the site's PersistentVolumes, but Longhorn's
	KubeVirt     KubeVirt
	Longhorn     Longhorn
	Ceph         []CephCluster
	Portworx     []PortworxNode
}

// Driver returns the state of a Rollout's DaemonSet.
func (c *Cluster) Driver(ref Ref) Driver {
	for _, driver := range c.Drivers {
		if driver.Ref == ref {
			return driver
		}
	}
	return Driver{Ref: ref}
}

// Certificates are those with which the API server has last answered the agent. One that there is none of is zero.
type Certificates struct{ Server, Client Validity }

// Validity is the life of a certificate.
type Validity struct{ From, Until time.Time }

// Unsynced is a resource whose objects are not known at present.
type Unsynced struct {
	Resource string
	Err      string // empty while the first read is under way
}

// Node is a Kubernetes Node. ResourceVersion, CSIVolumes, VirtHeartbeat and Vote.Reported
// change often, and are left out for peers.
type Node struct {
	Name            string
	UID             string
	ResourceVersion string
	Labels          labels.Set
	Annotations     map[string]string // only those of zedkube.io
	Ready           bool
	ReadySince      time.Time // by the kubelet's clock
	BootID          string    // as the kubelet last reported it
	KubeletVersion  string
	Unschedulable   bool
	HasCordonTaint  bool // the one by which Kubernetes follows Unschedulable, a moment later
	Tainted         bool // it has DrainTaint
	Avoided         bool // it has WaitingTaint
	// CSIVolumes are those of drivers other than Longhorn that are attached or in use, as driver^handle.
	CSIVolumes    []string
	VirtHeartbeat time.Time // virt-handler's last report
	Vote          EtcdVote
	Allocatable   Resources // zero if the kubelet does not say
	// Free is what its pods leave of its allocatable resources. Only a preview reads that.
	Free *Resources
	// Report is nil if the node has none, or ReportErr says why it cannot be read. A peer's is Report.Brief.
	Report    *Report
	ReportErr string
}

// EtcdVote is the condition EtcdIsVoter of k3s and RKE2. It is zero if the Node has none.
// etcd's leader checks each member every 15 s, but writes an unchanged verdict only every
// 5 minutes, and none without a quorum. So a vote can outlast a short boot without a new report.
type EtcdVote struct {
	Voter    bool      // the condition is True
	Lost     bool      // the condition is False
	Reason   string    // such as Unhealthy, MemberIsLearner or NotAMember
	Reported time.Time // the condition's last heartbeat, by the leader's clock
}

// Resources are an amount of CPU and memory.
type Resources struct {
	MilliCPU int64
	Memory   int64 // in bytes
}

// Minus returns what is left once other has been taken.
func (r Resources) Minus(other Resources) Resources {
	return Resources{MilliCPU: r.MilliCPU - other.MilliCPU, Memory: r.Memory - other.Memory}
}

// Covers reports whether there is enough for other.
func (r Resources) Covers(other Resources) bool {
	return other.MilliCPU <= max(r.MilliCPU, 0) && other.Memory <= max(r.Memory, 0)
}

// Attachment is a VolumeAttachment of a CSI driver other than Longhorn.
type Attachment struct {
	Driver string
	Volume string // the PersistentVolume
	Claim  Ref    // zero if the volume has none
}

// LocalVolume is a PersistentVolume that may hold data, and whose node affinity admits only one of the Nodes.
// Longhorn's are left out, since it can move their replicas.
type LocalVolume struct {
	Name     string
	Claim    Ref  // zero if it has none
	Released bool // the claim has been deleted, and the data is retained
}

// Hostname is the label by which a node selector names the node.
func (n Node) Hostname() string { return n.Labels["kubernetes.io/hostname"] }

// CordonedByAgent reports whether the node has zedkube's cordon mark. It still has
// if someone has lifted that cordon, which the agent then puts back.
func (n Node) CordonedByAgent() bool {
	_, marked := n.Annotations[CordonAnnotation]
	return marked
}

// HeldOutByAgent reports whether anything of the agent's keeps work or traffic off the node. The cordon itself may be an administrator's.
func (n Node) HeldOutByAgent() bool {
	return n.CordonedByAgent() || n.Tainted || n.Avoided || n.ExcludedByAgent()
}

// IsTieBreaker reports whether the node is EVE's third etcd member, which is cordoned for good.
func (n Node) IsTieBreaker() bool {
	return n.Unschedulable && n.Labels["tie-breaker-node"] == "true"
}

// RunsEtcd reports whether k3s or RKE2 has labelled the node as an etcd member.
func (n Node) RunsEtcd() bool { return n.hasRole("etcd") }

// IsUp reports whether the node is Ready, and has not lost its vote in etcd.
func (n Node) IsUp() bool { return n.Ready && !n.Vote.Lost }

// Distribution is "k3s" or "rke2", or empty for any other. Their built-in cloud controller, which sets the label, is optional.
func (n Node) Distribution() string {
	for _, name := range []string{"k3s", "rke2"} {
		if strings.Contains(n.KubeletVersion, "+"+name) || n.Labels["node.kubernetes.io/instance-type"] == name {
			return name
		}
	}
	return ""
}

// IsControlPlane reports whether the API depends on the node.
func (n Node) IsControlPlane() bool { return n.RunsEtcd() || n.ServesAPI() }

// ServesAPI reports whether the node is labelled as one that runs an API server.
func (n Node) ServesAPI() bool { return n.hasRole("control-plane") || n.hasRole("master") }

func (n Node) hasRole(role string) bool {
	value, labelled := n.Labels["node-role.kubernetes.io/"+role]
	return labelled && value != "false"
}

// Driver is the state of one Rollout's DaemonSet on this node.
type Driver struct {
	Ref
	Problem  string // why it cannot be rolled
	Wanted   bool   // the DaemonSet places a pod here
	Revision string
	Pod      DriverPod
}

// Outdated reports whether the pod on this node runs an earlier revision.
func (d Driver) Outdated() bool {
	return d.Problem == "" && d.Wanted && d.Pod.exists() && d.Pod.Revision != d.Revision
}

// UpToDate reports whether the pod on this node runs the current revision, and is ready.
func (d Driver) UpToDate() bool {
	return d.Pod.exists() && d.Pod.Revision == d.Revision && d.Pod.Ready
}

// Release names the DaemonSet at its current revision, as Turn.Halted does.
func (d Driver) Release() string { return d.String() + "@" + d.Revision }

// DriverPod is a Driver's pod. UID is empty if there is none.
type DriverPod struct {
	Name, UID, Revision string
	Ready, Terminating  bool
	Failing             string // such as CrashLoopBackOff
}

func (p DriverPod) exists() bool { return p.UID != "" && !p.Terminating }
