package guest

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BusyboxImage is on every node. Its program is /bin/busybox.
const BusyboxImage = "localhost/busybox:latest"

// Node is one guest.
type Node struct {
	Name string
	OS   OS

	site     *Site
	number   int
	hasSlots bool
	qemu     *qemu // nil before the first PowerOn
}

func (s *Site) addNode(number int, system OS) *Node {
	n := &Node{Name: fmt.Sprintf("n%d", number), OS: system, site: s, number: number}
	// Not a qcow2 overlay, whose own tables would be lost with QEMU.
	s.Run(s.t, "cp", "--sparse=always", s.Kit.Disks[system], n.file("raw"))
	n.plugIn()
	s.t.Cleanup(n.CutPower)
	return n
}

func (n *Node) file(extension string) string { return filepath.Join(n.site.Dir, n.Name+"."+extension) }

// join gives the kubelet its images and its credentials, which both outlast a power cut.
func (n *Node) join(t *testing.T) {
	t.Helper()
	n.AwaitUp(t)
	n.Import(t, n.site.Kit.Busybox)
	n.Upload(t, n.site.Kubeconfig, "/etc/kubernetes/kubelet.conf")
	n.Run(t, "sync; systemctl restart kubelet")
}

// Import loads a container image from an archive on this machine.
func (n *Node) Import(t *testing.T, archive string) {
	t.Helper()
	n.feed(t, "systemctl start containerd && ctr --namespace k8s.io images import - && sync", archive)
}

const printBootID = "read -r id </proc/sys/kernel/random/boot_id; echo $id"

// BootID is that of the running kernel.
func (n *Node) BootID(t *testing.T) string {
	t.Helper()
	return n.Run(t, printBootID)
}

// bootIDIfUp is empty if the guest does not answer.
func (n *Node) bootIDIfUp() string {
	result, _ := n.exec(10*time.Second, printBootID, nil)
	return result.Output
}

// AwaitUp waits until the guest runs commands.
func (n *Node) AwaitUp(t *testing.T) {
	t.Helper()
	n.AwaitBootAfter(t, "")
}

// AwaitBootAfter waits until the guest runs commands in another boot than that one.
func (n *Node) AwaitBootAfter(t *testing.T, oldBootID string) {
	t.Helper()
	n.site.Await(t, n.Name+" has booted", func() bool {
		id := n.bootIDIfUp()
		return id != "" && id != oldBootID
	})
}

// Object is the guest's Node, or an empty one before its kubelet has registered. Any other error fails the test.
func (n *Node) Object() *corev1.Node {
	node, err := n.site.Kube.CoreV1().Nodes().Get(context.Background(), n.Name, metav1.GetOptions{})
	if err != nil {
		assert.True(n.site.t, apierrors.IsNotFound(err), "read the Node %s: %v", n.Name, err)
		return &corev1.Node{}
	}
	return node
}

// IsReady reports whether the Node says so, for whichever boot.
func IsReady(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// AwaitReady waits until the kubelet has reported Ready in this boot.
func (n *Node) AwaitReady(t *testing.T) {
	t.Helper()
	n.site.Await(t, n.Name+" is Ready", func() bool {
		node := n.Object()
		return IsReady(node) && node.Status.NodeInfo.BootID == n.bootIDIfUp()
	})
}

// ReadJSON decodes a script's output. It is false if the guest does not answer, or the script fails.
func ReadJSON[T any](n *Node, script string) (value T, ok bool) {
	result, err := n.exec(time.Minute, script, nil)
	if err != nil || result.Code != 0 {
		return value, false
	}
	err = json.Unmarshal([]byte(result.Output), &value)
	return value, err == nil
}
