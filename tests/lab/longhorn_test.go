package lab_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zedkube/zedkube/tests/lab"
)

// The states of Longhorn's Node, and of a pod.
const (
	nodeReady     = "Ready Ready=True Schedulable=True"
	managerDown   = "ManagerPodDown Ready=FalseNodeNotReady Schedulable=FalseNodeNotReady"
	diskUnchecked = "Ready Ready=FalseNodeNotReady Schedulable=FalseNodeNotReady"

	podStopped = "Running started=false ready=false"
	podStarted = "Running started=true ready=false"
	podReady   = "Running started=true ready=true"
	podFailed  = "Failed started=false ready=false"
)

// evictInstanceManager does to Longhorn what a drain does last.
func evictInstanceManager(t *testing.T, l *lab.Lab, n *lab.Node) {
	n.Cordon(true)
	require.NoError(t, l.Kube.CoreV1().Pods(lab.LonghornNamespace).Delete(t.Context(), "instance-manager-"+n.Name, metav1.DeleteOptions{}))
}

func patchVolume(t *testing.T, l *lab.Lab, name, spec string) {
	_, err := l.Longhorn.Volumes(lab.LonghornNamespace).Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec": `+spec+`}`), metav1.PatchOptions{})
	require.NoError(t, err)
}

func TestANodeReturnsInThreeStepsAndIsThenRebuilt(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Site{NoSystemPods: true, Agents: []string{}, AllowHarms: []lab.Harm{lab.EarlyUncordon},
		Volumes: []lab.Volume{{Name: "db", AttachedTo: "n1"}}})
	n3, seen := l.Node("n3"), watchLonghorn(t, l)
	container := l.Pods("longhorn-manager", "n3")[0].Status.ContainerStatuses[0]

	evictInstanceManager(t, l, n3)
	seen.await("instances n3", "error")
	drained := seen.await("volume db", "attached degraded n1")
	n3.Reboot()
	seen.await("node n3", managerDown)
	n3.Cordon(false)
	robust := seen.await("volume db", "attached healthy n1")
	rw := seen.await("engine db", "n1:RW n2:RW n3:RW")
	healthy := seen.await("replica db n3", "retries=0 healthyAt")

	assert.Equal(t, []string{podStopped, podStarted, podReady}, seen.since(drained, "longhorn-manager n3"))
	assert.Equal(t, []string{managerDown, diskUnchecked, nodeReady}, seen.since(drained, "node n3"))
	assert.Equal(t, []string{"starting", "running"}, seen.since(drained, "instances n3"))
	diskReady := seen.last("node n3")
	assert.Equal(t, []string{"retries=1", "retries=0 healthyAt"}, seen.since(diskReady, "replica db n3"))
	assert.Equal(t, []string{"n1:RW n2:RW n3:WO", "n1:RW n2:RW n3:WO 99%", rw.state}, seen.since(diskReady, "engine db"))
	assert.IsIncreasing(t, []int{rw.revision, healthy.revision, robust.revision})
	restarted := l.Pods("longhorn-manager", "n3")[0].Status.ContainerStatuses[0]
	assert.NotEqual(t, container.ContainerID, restarted.ContainerID)
	assert.GreaterOrEqual(t, diskReady.at.Sub(restarted.State.Running.StartedAt.Time), 3*time.Second)

	t.Log("the cordon is lifted while Longhorn's Node is from the boot before")
	evictInstanceManager(t, l, n3)
	drained = seen.await("volume db", "attached degraded n1")
	n3.SetAPIDelay(lab.Never)
	n3.Reboot()
	lifted := time.Now()
	n3.Cordon(false)
	seen.await("replica db n3", "retries=1 failedAt")
	n3.SetAPIDelay(0)
	assert.GreaterOrEqual(t, seen.await("replica db n3", "retries=2").at.Sub(lifted), 6*time.Second)
	assert.Equal(t, []string{"retries=1", "retries=1 failedAt", "retries=2"}, seen.since(drained, "replica db n3"))
	seen.await("volume db", "attached healthy n1")

	t.Log("the engine is slow to notice a power cut")
	cut := time.Now()
	l.Node("n2").PullPlug()
	assert.Equal(t, lab.Failed, l.Volume("db").Copies["n2"])
	assert.GreaterOrEqual(t, seen.await("engine db", "n1:RW n3:RW").at.Sub(cut), 2*time.Second)
}

func TestLonghornsObjectsOutlastAPowerCutOfTheSite(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Site{NoSystemPods: true, Agents: []string{}, Etcd: []string{"n1", "n2", "n3"},
		Volumes: []lab.Volume{{Name: "files"}}, Apps: []lab.App{{Name: "web", Node: "n1", Volume: "files"}}})
	seen := watchLonghorn(t, l)
	before := seen.await("volume files", "attached healthy n1")
	for _, n := range l.Nodes() {
		n.HoldManager(true)
		n.PullPlug()
	}
	for _, n := range l.Nodes() {
		n.PowerOn()
	}
	for _, n := range l.Nodes() {
		seen.await("instance-manager "+n.Name, podFailed)
		seen.await("longhorn-manager "+n.Name, podStopped)
	}
	l.Wait(time.Second)
	for _, object := range []string{"node n1", "node n3", "instances n1", "instances n3", "volume files"} {
		assert.Empty(t, seen.since(before, object), object)
	}

	t.Log("a peer's manager corrects the Node of n3, but not its InstanceManager")
	l.Node("n1").HoldManager(false)
	l.Node("n2").HoldManager(false)
	seen.await("node n3", managerDown)
	seen.await("volume files", "attaching unknown n1")
	l.Hold("the volume waits for n3", time.Second, func() bool { return l.Volume("files").AttachedTo == "" })
	assert.Equal(t, "running", seen.last("instances n3").state)

	l.Node("n3").HoldManager(false)
	seen.await("volume files", "attached healthy n1")
	assert.Equal(t, []string{"attached faulted n1", "detaching unknown n1", "detached unknown n1", "attaching unknown n1",
		"attached unknown n1", "attached healthy n1"}, seen.since(before, "volume files"))
	seen.await("engine files", "n1:RW n2:RW n3:RW")
	assert.Equal(t, []string{"stopped", "running", "n1:RW n2:RW n3:RW"}, seen.since(before, "engine files"))
	assert.Empty(t, seen.since(before, "replica files n3"), "it was never failed")
}

func TestWhatLonghornDoesWithoutANodeThatWasDrained(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Site{NoSystemPods: true, Agents: []string{}, BootTime: time.Hour,
		AllowHarms: []lab.Harm{lab.VolumeStranded, lab.IntactCopyFailed, lab.RebuildSkipped, lab.VolumeOffline},
		Volumes:    []lab.Volume{{Name: "files"}, {Name: "cold", Copies: lab.Copies{"n1": lab.Healthy, "n3": lab.Healthy}}},
		Apps:       []lab.App{{Name: "web", Node: "n3", Volume: "files"}}})
	n3, seen := l.Node("n3"), watchLonghorn(t, l)
	patchVolume(t, l, "cold", `{"offlineRebuilding": "enabled"}`)

	t.Log("n3 goes between a detach and the next attach")
	l.PauseAttachments(true)
	n3.Cordon(true)
	require.NoError(t, l.Kube.CoreV1().Pods(lab.Namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	seen.await("volume files", "detached unknown n3")
	l.Await("the next pod has a node", func() bool { return len(l.Pods("web", "n1"))+len(l.Pods("web", "n2")) == 1 })
	n3.Reboot()
	assert.Equal(t, []lab.Harm{lab.VolumeStranded}, l.Harms())
	l.PauseAttachments(false)
	l.Hold("no other manager acts", 2*time.Second, func() bool {
		return l.Volume("files").Owner == "n3" && l.Volume("cold").Copies["n3"] == lab.Healthy
	})

	t.Log("Kubernetes calls it not Ready")
	n3.Lose()
	l.Await("the pod runs", func() bool { return len(l.ReadyPods("web", "")) == 1 })
	assert.Equal(t, l.ReadyPods("web", "")[0].Spec.NodeName, l.Volume("files").Owner)
	seen.await("volume cold", "attached degraded n1")
	assert.Equal(t, lab.Failed, l.Volume("cold").Copies["n3"])
	assert.Equal(t, []lab.Harm{lab.VolumeStranded, lab.IntactCopyFailed}, l.Harms())

	t.Log("a lower count leaves the failed copy")
	patchVolume(t, l, "cold", `{"numberOfReplicas": 1}`)
	seen.await("volume cold", "detached unknown n1")
	n3.HoldDisk(true)
	n3.PowerOn()
	seen.await("node n3", diskUnchecked)
	n3.Cordon(false)
	l.Await("n3 is uncordoned", func() bool { return !n3.History().Cordoned })

	t.Log("n3 frees its turn before its disk has been looked at, and a peer goes")
	leases := l.Kube.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "zedkube-turns",
		Annotations: map[string]string{"turn.zedkube.io/n3": `{"state": "returning"}`}}}, metav1.CreateOptions{})
	require.NoError(t, err)
	lease.Annotations = nil
	_, err = leases.Update(t.Context(), lease, metav1.UpdateOptions{})
	require.NoError(t, err)
	l.Await("that is a harm", func() bool { return slices.Contains(l.Harms(), lab.RebuildSkipped) })
	peer := l.Node(map[string]string{"n1": "n2", "n2": "n1"}[l.Volume("files").AttachedTo])
	harms := len(l.Harms())
	peer.Reboot()
	assert.Contains(t, l.Harms()[harms:], lab.RebuildSkipped)
	peer.PowerOn()

	t.Log("a higher count reuses the failed copy")
	n3.HoldDisk(false)
	seen.await("node n3", nodeReady)
	patchVolume(t, l, "cold", `{"numberOfReplicas": 2}`)
	seen.await("replica cold n3", "retries=0 healthyAt")
}

func TestANodeLeavesLonghornAndJoinsAgain(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Site{NoSystemPods: true, Agents: []string{}, EvictLastCopies: true,
		Volumes: []lab.Volume{{Name: "db", AttachedTo: "n1", FailFirst: 1, Copies: lab.Copies{"n3": lab.Healthy}}}})
	n3, seen := l.Node("n3"), watchLonghorn(t, l)
	start := seen.await("volume db", "attached healthy n1")

	t.Log("the cordon evicts the last copy, and a new replica that fails is not reused")
	n3.Cordon(true)
	seen.await("replica db n3", "deleted")
	assert.Equal(t, []string{"retries=5", "retries=5 failedAt", "deleted", "retries=5", "retries=0 healthyAt"}, seen.since(start, "replica db n1"))

	_, err := l.Longhorn.Nodes(lab.LonghornNamespace).Patch(t.Context(), "n3", types.MergePatchType,
		[]byte(`{"spec": {"allowScheduling": false}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	l.Wait(time.Second)
	n3.Delete()
	seen.await("instances n3", "deleted")
	seen.await("instances n3", "running")
	joined := seen.await("node n3", nodeReady)
	assert.Equal(t, []string{"deleted", "ManagerPodDown", "Ready", nodeReady}, seen.since(start, "node n3"))
	assert.Equal(t, []string{"stopped", "starting", "running"}, seen.since(joined, "instances n3"))
}
