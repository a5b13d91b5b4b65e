package lab_test

import (
	"context"
	"io"
	"maps"
	"net/http"
	"testing"
	"time"

	rancher "github.com/longhorn/longhorn-manager/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/tests/lab"
)

// These tests run no agent. They show that the lab can see the harm that the
// end-to-end tests rule out, and that its faults happen.

func TestKubectlDrainCutsARebuild(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Site{Agents: []string{},
		AllowHarms: []lab.Harm{lab.RebuildCut, lab.RebuildSkipped, lab.VolumeStranded, lab.BackupCut, lab.ShareCut, lab.VMKilled,
			lab.EngineStopped, lab.TwoNodesDown, lab.LastCopyGone},
		VMs: []lab.VM{{Name: "erp", Node: "n3"}, {Name: "office", Node: "n3", MigrationTime: 3 * time.Second}},
		Volumes: []lab.Volume{{Name: "erp"}, {Name: "files"}, {Name: "office", SharedFrom: "n3"},
			{Name: "db", AttachedTo: "n1", Copies: lab.Copies{"n1": lab.Rebuilding, "n2": lab.Failed, "n3": lab.Healthy}}},
		Apps: []lab.App{{Name: "web", Node: "n3", Volume: "files"}, {Name: "logs"}}})
	n3, objects := l.Node("n3"), watchLonghorn(t, l)
	assert.Equal(t, "n3", l.Volume("files").AttachedTo)
	require.Zero(t, n3.Kubectl("cordon", "n3").ExitCode)
	l.Await("the first rebuild ends", func() bool { return l.Volume("db").GoodCopies == 2 })
	l.PauseRebuilds(true)
	objects.await("engine db", "n1:RW n2:WO n3:RW 99%")
	l.StartBackup("db", "n3")

	drained := n3.Kubectl("drain", "n3", "--force", "--ignore-daemonsets", "--delete-emptydir-data")
	require.Zero(t, drained.ExitCode, drained.Stderr)
	assert.Subset(t, l.Harms(), []lab.Harm{lab.RebuildCut, lab.BackupCut, lab.ShareCut})
	assert.NotContains(t, l.Harms(), lab.VMKilled)
	assert.Equal(t, 1, l.VM("erp").Migrations)
	assert.Equal(t, []string{"Node n3 is cordoned"}, l.Marks())
	l.Await("the volume follows its pod", func() bool {
		pods := l.ReadyPods("web", "")
		return len(pods) == 1 && l.Volume("files").AttachedTo == pods[0].Spec.NodeName
	})

	l.PauseRebuilds(false)
	n3.Reboot()
	l.Await("n3 boots", func() bool { return n3.History().Boots == 1 })
	require.Zero(t, n3.Kubectl("uncordon", "n3").ExitCode)
	l.Await("all is rebuilt", func() bool { return l.Volume("db").GoodCopies == 3 && l.Volume("erp").GoodCopies == 3 })
	l.AwaitNoMarks()

	l.Node(l.VM("erp").Node).Reboot()
	assert.Subset(t, l.Harms(), []lab.Harm{lab.VMKilled, lab.EngineStopped})
}

func TestRunStrategiesAndExtraCopies(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Site{NoSystemPods: true, Agents: []string{},
		VMs: []lab.VM{
			{Name: "always", Node: "n1", UseRunning: true},
			{Name: "rerun", Node: "n1", RunStrategy: virtv1.RunStrategyRerunOnFailure},
			{Name: "manual", Node: "n1", RunStrategy: virtv1.RunStrategyManual},
			{Name: "once", Node: "n1", RunStrategy: virtv1.RunStrategyOnce},
			{Name: "bare", Node: "n1", Ownerless: true}},
		Volumes: []lab.Volume{{Name: "cold", Copies: lab.Copies{"n3": lab.Healthy}},
			{Name: "local", AttachedTo: "n3", StrictLocal: true, Copies: lab.Copies{"n3": lab.Healthy}}}})
	ctx := t.Context()
	instances := l.KubeVirt.VirtualMachineInstances(lab.Namespace)

	require.NoError(t, l.Kube.CoreV1().Pods(lab.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	for _, name := range []string{"always", "rerun", "manual", "once", "bare"} {
		l.Await(name+" shuts down", func() bool { return l.VM(name).Stops == 1 })
	}
	l.Await("Always restarts", func() bool { return l.VM("always").Node != "" })
	l.Hold("the others stay off", time.Second, func() bool {
		return l.VM("rerun").Node+l.VM("manual").Node+l.VM("once").Node+l.VM("bare").Node == ""
	})
	require.NoError(t, instances.Delete(ctx, "once", metav1.DeleteOptions{}))
	require.NoError(t, instances.Delete(ctx, "bare", metav1.DeleteOptions{}))
	l.Await("the ownerless VMI is made again", func() bool {
		_, err := instances.Create(ctx, &virtv1.VirtualMachineInstance{ObjectMeta: metav1.ObjectMeta{Name: "bare"}}, metav1.CreateOptions{})
		return err == nil
	})
	l.Await("both run again", func() bool { return l.VM("once").Node != "" && l.VM("bare").Node != "" })

	api, err := rancher.NewRancherClient(&rancher.ClientOpts{Url: l.LonghornURL()})
	require.NoError(t, err)
	local, err := api.Volume.ById("local")
	require.NoError(t, err)
	require.ErrorContains(t, api.Action(rancher.VOLUME_TYPE, lab.ActionUpdateReplicaCount, &local.Resource,
		rancher.UpdateReplicaCountInput{ReplicaCount: 2}, &rancher.Volume{}), "strict-local")
	cold, err := api.Volume.ById("cold")
	require.NoError(t, err)
	assert.NotContains(t, cold.Actions, lab.ActionUpdateReplicaCount, "it is detached")
	setCount := func(count string) {
		_, err := l.Longhorn.Volumes(lab.LonghornNamespace).Patch(ctx, "cold", types.MergePatchType,
			[]byte(`{"spec": {"numberOfReplicas": `+count+`}}`), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	setCount("2")
	_, err = api.Volume.ActionOfflineReplicaRebuilding(cold, &rancher.UpdateOfflineRebuildingInput{OfflineRebuilding: "enabled"})
	require.NoError(t, err)
	l.Await("a second copy is made offline", func() bool {
		v := l.Volume("cold")
		return v.GoodCopies == 2 && v.AttachedTo == ""
	})
	setCount("1")
	l.Hold("a lower count removes no good copy", time.Second, func() bool { return l.Volume("cold").GoodCopies == 2 })
	_, err = api.Volume.ActionReplicaRemove(cold, &rancher.ReplicaRemoveInput{Name: "cold-r-n3"})
	require.NoError(t, err)
	l.Await("the copy is gone", func() bool { return l.Volume("cold").GoodCopies == 1 })
	assert.Equal(t, lab.Copies{"n1": lab.Healthy}, l.Volume("cold").Copies)
	assert.Equal(t, lab.LonghornCall{Volume: "cold", Action: lab.ActionReplicaRemove, Argument: "cold-r-n3"}, l.LonghornCalls()[2])

	_, err = l.Longhorn.Nodes(lab.LonghornNamespace).Patch(ctx, "n1", types.MergePatchType,
		[]byte(`{"spec": {"allowScheduling": false, "evictionRequested": true}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	l.Await("an eviction moves the detached copy", func() bool {
		v := l.Volume("cold")
		return maps.Equal(v.Copies, lab.Copies{"n2": lab.Healthy}) && v.AttachedTo == ""
	})

	l.Node(l.VM("bare").Node).PullPlug()
	for _, n := range l.Nodes() {
		n.PowerOn()
	}
	l.StartVM("manual")
	l.StartVM("bare")
	l.Await("their user starts them", func() bool { return l.VM("manual").Node != "" && l.VM("bare").Node != "" })
}

func TestLinkFaults(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Site{Bare: true, Agents: []string{}, AllowHarms: []lab.Harm{lab.Forbidden}})
	ctx, n1 := t.Context(), l.Node("n1")
	config, err := clientcmd.BuildConfigFromFlags("", n1.Path("kubeconfig"))
	require.NoError(t, err)
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	require.NoError(t, err)
	nodes := client.CoreV1().Nodes()
	mark := func(value string) error {
		_, err := nodes.Patch(ctx, "n1", types.MergePatchType, []byte(`{"metadata": {"annotations": {"zedkube.io/status": "`+value+`"}}}`), metav1.PatchOptions{})
		return err
	}

	n1.API.Inject(lab.Fault{Match: lab.On(http.MethodPatch, "/nodes"), Times: 1, Status: http.StatusForbidden})
	assert.True(t, apierrors.IsForbidden(mark("refused")))
	assert.Empty(t, l.Harms(), "an injected 403 is no harm")
	assert.True(t, apierrors.IsForbidden(nodes.Delete(ctx, "n2", metav1.DeleteOptions{})))
	assert.Equal(t, []lab.Harm{lab.Forbidden}, l.Harms())

	seen := make(chan []string, 2)
	look := func() { seen <- l.Marks() }
	n1.API.Inject(lab.Fault{Match: lab.Call.IsWrite, Times: 1, Before: look, Drop: true})
	n1.API.Inject(lab.Fault{Match: lab.Call.IsWrite, Skip: 1, Times: 1, After: look, LoseReply: true})
	require.Error(t, mark("dropped"))
	require.Error(t, mark("applied"))
	assert.Empty(t, <-seen)
	assert.Equal(t, []string{"Node n1 has zedkube.io/status=applied"}, <-seen)

	listed, err := nodes.List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	watch, err := nodes.Watch(ctx, metav1.ListOptions{ResourceVersion: listed.ResourceVersion, FieldSelector: "metadata.name=none"})
	require.NoError(t, err)
	defer watch.Stop()
	n1.API.StrandWatches()
	_, err = l.Kube.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "none"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	select {
	case event := <-watch.ResultChan():
		t.Fatalf("a silent watch delivered %v", event)
	case <-time.After(500 * time.Millisecond):
	}
	require.NoError(t, l.Kube.CoreV1().Nodes().Delete(ctx, "none", metav1.DeleteOptions{}))

	n1.API.Cut(true)
	require.Error(t, mark("cut"))
	n1.API.Cut(false)
	l.Await("the link is back", func() bool { return mark("back") == nil })
	n1.API.RotateKubeconfig()
	l.Await("the old token is refused", func() bool { return apierrors.IsUnauthorized(mark("old")) })

	l.Deploy(lab.App{Name: "driver", Image: lab.BrokenImage})
	l.Await("the broken pod starts", func() bool {
		pods := l.Pods("driver", "n1")
		return len(pods) == 1 && pods[0].Status.Phase == corev1.PodRunning
	})
	assert.Empty(t, l.ReadyPods("driver", ""))
	l.Node("n2").Lose()
}

func TestRunCleansUpAfterAFailure(t *testing.T) {
	var steps []string
	err := lab.Run(context.Background(), io.Discard, func(t lab.T) {
		t.Cleanup(func() { steps = append(steps, "first") })
		t.Cleanup(func() { steps = append(steps, t.Context().Err().Error()) })
		giveUp := t.Fatalf
		giveUp("no %s", "luck")
		steps = append(steps, "went on")
	})
	require.EqualError(t, err, "no luck")
	assert.Equal(t, []string{"context canceled", "first"}, steps)
}
