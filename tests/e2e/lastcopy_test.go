package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func onlyOnN3() lab.Copies { return lab.Copies{"n3": lab.Healthy} }

func lastCopy(policy string) map[string]string {
	return map[string]string{"zedkube.io/last-copy": policy}
}

func TestLastCopyIsCopiedAndTheCopyUndone(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"}, Config: "storage: {lastCopy: copy}",
		Volumes: []lab.Volume{{Name: "hot", AttachedTo: "n1", Copies: onlyOnN3()}, {Name: "cold", Copies: onlyOnN3()}}})
	n3, names := l.Node("n3"), []string{"hot", "cold"}
	awaitUndone := func() {
		for _, name := range names {
			l.Await(name+" is as it was", func() bool {
				v := l.Volume(name)
				return v.Replicas == 1 && v.OfflineRebuilding == "ignored" && assert.ObjectsAreEqual(onlyOnN3(), v.Copies)
			})
		}
		l.AwaitNoMarks()
	}

	t.Log("by the custom resources, with a crash before the back-out")
	l.SetLonghornWebhookDown(true)
	n3.Request("zedagent", ds.RequestedByDeviceOp)
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonWriteFailed, "").Message, "webhook")
	l.SetLonghornWebhookDown(false)
	n3.AwaitPhase(ds.Complete)
	for _, name := range names {
		assert.Len(t, l.Volume(name).Copies, 2, name)
	}
	n3.KillAgent()
	n3.Withdraw("zedagent")
	n3.StartAgent()
	awaitUndone()
	n3.AwaitPhase(ds.Idle)
	assert.Empty(t, l.LonghornCalls())

	t.Log("by the REST API, which is down at first")
	n3.Reconfigure("storage: {longhornURL: $LONGHORN_URL}")
	n3.CrashAgent()
	l.SetLonghornAPIDown(true)
	n3.OrderReboot()
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonWriteFailed, "").Message, "503")
	l.SetLonghornAPIDown(false)
	n3.AwaitBack(1)
	awaitUndone()
	assert.Subset(t, l.LonghornCalls(), []lab.LonghornCall{
		{Volume: "hot", Action: lab.ActionUpdateReplicaCount, Argument: "2"},
		{Volume: "hot", Action: lab.ActionUpdateReplicaCount, Argument: "1"},
		{Volume: "cold", Action: lab.ActionOfflineReplicaRebuilding, Argument: "enabled"}})
}

func TestLastCopyWaitsUntilAllowedAndItsUsersComeBack(t *testing.T) {
	l := start(t, lab.Site{Agents: []string{"n3"}, AllowHarms: []lab.Harm{lab.VolumeOffline},
		VMs:  []lab.VM{{Name: "db", Node: "n3"}},
		Apps: []lab.App{{Name: "web", Node: "n1", Volume: "files"}, {Name: "cache", Node: "n3", Volume: "local"}},
		Volumes: []lab.Volume{{Name: "db", Copies: onlyOnN3()},
			{Name: "files", Copies: onlyOnN3(), ClaimAnnotations: lastCopy("allow")},
			{Name: "local", Copies: onlyOnN3(), StrictLocal: true, Annotations: lastCopy("allow")}}})
	n3 := l.Node("n3")
	n3.OrderShutdown()
	n3.AwaitBlocker(ds.ReasonLastCopy, "db")
	n3.AwaitWarning(ds.ReasonVolumeGoesOffline, "files")
	n3.AwaitWarning(ds.ReasonVolumeGoesOffline, "local")
	assert.False(t, n3.History().Cordoned)

	n3.Reconfigure("storage: {lastCopy: allow}")
	n3.CrashAgent()
	n3.AwaitOff()
	assert.Equal(t, lab.VMHistory{Stops: 1}, l.VM("db"))
	web, err := l.Kube.AppsV1().Deployments(lab.Namespace).Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Zero(t, *web.Spec.Replicas)

	n3.PowerOn()
	settled(l, n3, 1)
	l.Await("the users run again", func() bool {
		return l.VM("db").Node != "" && len(l.ReadyPods("web", "")) == 1 && len(l.ReadyPods("cache", "n3")) == 1
	})
}
