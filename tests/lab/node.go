package lab

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
)

// Node is one machine: its power, its kubelet, its folder and its agent.
type Node struct {
	Name string
	// API is the node's only way to the API server.
	API *Link

	lab *Lab
	up  atomic.Bool // the kubelet of this boot has reported

	// The lab's mutex guards the rest.
	history     History
	bootID      string
	bootAt      time.Time     // zero while it is to stay off
	apiDelay    time.Duration // from a boot until serverRuns
	serverRuns  bool          // the Kubernetes of this boot has started
	readySince  time.Time
	reportedAt  time.Time
	object      mirror
	adminCordon bool
	agent       agent
	device      DeviceConfig
}

// History is what has happened to a node.
type History struct {
	Actions  []Action // the configured actions that were run, in order
	Boots    int      // since the start; one counts when its kubelet reports
	Off      bool
	Cordoned bool
	Cordons  int       // how often it has been cordoned
	OffAt    time.Time // the last power-off
	UpAt     time.Time // the first report of the last boot's kubelet
	FreedAt  time.Time // the last uncordon
}

// Node returns the named node.
func (l *Lab) Node(name string) *Node {
	l.t.Helper()
	n := l.node(name)
	if n == nil {
		l.t.Fatalf("lab: the site has no node %q", name)
	}
	return n
}

// Nodes returns every node, in the site's order.
func (l *Lab) Nodes() []*Node { return slices.Clone(l.nodes) }

func (l *Lab) node(name string) *Node {
	if i := slices.Index(l.site.Nodes, name); i >= 0 {
		return l.nodes[i]
	}
	return nil
}

func (l *Lab) isUp(name string) bool {
	n := l.node(name)
	return n != nil && n.up.Load()
}

// History returns what has happened to the node so far.
func (n *Node) History() History {
	defer n.lab.read()()
	return n.history
}

// Object returns the cached Node, or an empty one. It must not be changed.
func (n *Node) Object() *corev1.Node {
	if object := n.lab.nodeAPI.get("", n.Name); object != nil {
		return object
	}
	return &corev1.Node{}
}

// Path is a file in the node's folder, which holds run, state and the configuration.
func (n *Node) Path(name string) string { return filepath.Join(n.lab.Dir, n.Name, name) }

// WriteFile replaces a file in the node's folder atomically.
func (n *Node) WriteFile(name, text string) { n.lab.must(replaceFile(n.Path(name), text)) }

// RemoveFile deletes a file in the node's folder.
func (n *Node) RemoveFile(name string) { n.lab.must(os.Remove(n.Path(name))) }

// Cordon sets or lifts the cordon as an administrator would, and waits until it shows.
func (n *Node) Cordon(on bool) {
	n.lab.mu.Lock()
	n.adminCordon = on
	n.lab.mu.Unlock()
	n.patch(fmt.Sprintf(`{"spec": {"unschedulable": %t}}`, on))
	if on {
		n.lab.Await(n.Name+" is cordoned", func() bool { return n.History().Cordoned })
	}
}

// Annotate sets an annotation on the Node; an empty value removes it.
func (n *Node) Annotate(key, value string) {
	n.lab.mu.Lock()
	n.lab.ownMarks[mark{"Node", n.Name, key}] = value != ""
	n.lab.mu.Unlock()
	n.patch(fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, key, choose(value == "", "null", fmt.Sprintf("%q", value))))
}

func (n *Node) patch(patch string, subresource ...string) {
	_, err := n.lab.Kube.CoreV1().Nodes().Patch(n.lab.t.Context(), n.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	n.lab.must(err)
}

// Delete deletes the Node object. A running kubelet registers it again at once.
func (n *Node) Delete() {
	defer n.lab.change()()
	n.lab.must(n.lab.Kube.CoreV1().Nodes().Delete(n.lab.t.Context(), n.Name, metav1.DeleteOptions{}))
	n.object, n.reportedAt = mirror{}, time.Time{}
}

func (l *Lab) addNodes() {
	for _, name := range l.site.Nodes {
		n := &Node{Name: name, lab: l, readySince: time.Now(), bootID: rand.Text(), serverRuns: true}
		n.up.Store(true)
		l.nodes = append(l.nodes, n)
		n.WriteFile("boot_id", n.bootID+"\n")
		n.API = l.newLink(n)
		n.report()
	}
	l.installActions()
	l.nodeAPI = watchAll(l, l.Kube.CoreV1().Nodes(), &corev1.Node{}, nil)
	l.startKubelets()
	l.workers.Go(l.renewLeases)
}

// report is the kubelet's status update, and virt-handler's heartbeat.
func (n *Node) report() {
	l := n.lab
	n.reportedAt = time.Now()
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
		corev1.ResourcePods: resource.MustParse("1000")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", "node-uuid": n.uuid()}},
		Status: corev1.NodeStatus{Capacity: room, Allocatable: room, NodeInfo: corev1.NodeSystemInfo{BootID: n.bootID},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.NewTime(n.reportedAt), LastTransitionTime: metav1.NewTime(n.readySince)}}},
	}
	if slices.Contains(l.site.Etcd, n.Name) {
		node.Labels["node-role.kubernetes.io/etcd"], node.Labels["node-role.kubernetes.io/control-plane"] = "true", "true"
	}
	if l.virt != nil {
		node.Labels[virtv1.NodeSchedulable] = "true"
		node.Annotations = map[string]string{virtv1.VirtHandlerHeartbeat: stamp(n.reportedAt)}
	}
	put(l, &n.object, l.Kube.CoreV1().Nodes(), node)
}

// renewLeases runs apart from the models, so that a busy lab does not lose its nodes.
func (l *Lab) renewLeases() {
	leases := make([]mirror, len(l.nodes))
	for ctx := l.t.Context(); ctx.Err() == nil; {
		for i, n := range l.nodes {
			if n.up.Load() && l.HasQuorum() {
				putSpec(l, &leases[i], l.Kube.CoordinationV1().Leases(corev1.NamespaceNodeLease), &coordinationv1.Lease{
					ObjectMeta: metav1.ObjectMeta{Name: n.Name},
					Spec:       coordinationv1.LeaseSpec{HolderIdentity: &n.Name, RenewTime: new(metav1.NowMicro())}})
			}
		}
		select {
		case <-time.After(nodeGracePeriod / 5):
		case <-ctx.Done():
		}
	}
}

func (n *Node) uuid() string { return "uuid-" + n.Name }

// seemsReady is what Kubernetes believes, which trails the truth.
func (n *Node) seemsReady() bool {
	return slices.ContainsFunc(n.Object().Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
