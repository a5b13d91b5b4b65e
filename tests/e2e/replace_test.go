package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// holdSuccessors keeps the applications' new pods on n1 and n2 from becoming ready.
func holdSuccessors(l *lab.Lab, apps ...string) (release func()) {
	var releases []func()
	for _, app := range apps {
		releases = append(releases, l.Node("n1").HoldPods(app), l.Node("n2").HoldPods(app))
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

func awaitSuccessor(l *lab.Lab, app string) {
	l.Await(app+" has a second pod", func() bool { return len(l.Pods(app, "n1"))+len(l.Pods(app, "n2")) == 1 })
}

// repeat calls each function every 50 ms, until stop.
func repeat(t *testing.T, rounds ...func()) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, round := range rounds {
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				round()
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// keepScale does what an autoscaler does whose minimum and maximum are 1.
func keepScale(t *testing.T, l *lab.Lab, name string) {
	_, err := l.Kube.AppsV1().Deployments(lab.Namespace).Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec": {"replicas": 1}}`), metav1.PatchOptions{}, "scale")
	assert.NoError(t, err)
}

// syncFromGit puts the Deployment's spec back. Like Argo CD when it tracks by label, it prunes the application's pods that have no owner.
func syncFromGit(t *testing.T, l *lab.Lab, git appsv1.Deployment) {
	git.ResourceVersion = ""
	_, err := l.Kube.AppsV1().Deployments(lab.Namespace).Update(t.Context(), &git, metav1.UpdateOptions{})
	assert.NoError(t, err)
	for _, pod := range l.Pods(git.Name, "") {
		if len(pod.OwnerReferences) == 0 && pod.Annotations["argocd.argoproj.io/sync-options"] != "Prune=false" {
			assert.NoError(t, l.Kube.CoreV1().Pods(lab.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
		}
	}
}

func TestOnlyPodsAreReplacedDespiteAnAutoscalerAndGitOps(t *testing.T) {
	names := []string{"dns", "login", "queue"}
	l := start(t, lab.Site{Bare: true, Apps: []lab.App{
		{Name: "dns", Node: "n3", Rolling: true}, {Name: "login", Node: "n3", Rolling: true, MinAvailable: 1},
		{Name: "queue", Node: "n3", Rolling: true}, {Name: "legacy", Node: "n3"},
	}})
	n3 := l.Node("n3")
	asAdmin(t, n3, "create", "pdb", "queue", "-n", lab.Namespace, "--selector", "app=queue", "--max-unavailable", "0")
	l.Await("the budget is counted", func() bool {
		return asAdmin(t, n3, "get", "pdb", "queue", "-n", lab.Namespace, "-o", "jsonpath={.status.currentHealthy}") == "1"
	})
	plan := cli(t, n3, 0, "plan")
	t.Log(plan)
	assert.Regexp(t, `dns-.*login-.*queue-(?s:.*)replaced\s+first`, plan)
	assert.Regexp(t, `legacy(?s:.*)no\s+ready\s+pod(?s:.*)Recreate`, plan)

	var rounds []func()
	generations := map[string]int64{}
	for _, name := range names {
		git, err := l.Kube.AppsV1().Deployments(lab.Namespace).Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		generations[name] = git.Generation
		var outage sync.Once
		rounds = append(rounds, func() { keepScale(t, l, name) }, func() { syncFromGit(t, l, *git) }, func() {
			if len(l.ReadyPods(name, "")) == 0 {
				outage.Do(func() { t.Errorf("%s has no ready pod", name) })
			}
		})
	}
	stop := repeat(t, rounds...)
	release := holdSuccessors(l, names...)
	n3.OrderReboot()
	for _, name := range names {
		n3.AwaitBlocker(ds.ReasonReplacing, name)
		awaitSuccessor(l, name)
	}
	n3.CrashAgent()
	l.Hold("each has two pods", 3*time.Second, func() bool {
		return len(l.Pods("dns", "")) == 2 && len(l.Pods("login", "")) == 2 && len(l.Pods("queue", "")) == 2
	})
	release()
	settled(l, n3, 1)
	stop()

	for _, name := range names {
		assert.Len(t, l.Pods(name, ""), 1, name)
		deployment, err := l.Kube.AppsV1().Deployments(lab.Namespace).Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, generations[name], deployment.Generation, "%s has been changed", name)
	}
}

func TestAReplacementLeavesNothingBehind(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Config: manyReboots, Apps: []lab.App{{Name: "dns", Node: "n3", Rolling: true}}})
	n3 := l.Node("n3")
	asAdmin(t, n3, "annotate", "pods", "-n", lab.Namespace, "--selector", "app=dns", "argocd.argoproj.io/sync-options=Delete=false")
	l.Await("the pod has an option of its own", func() bool { return l.Pods("dns", "")[0].Annotations["argocd.argoproj.io/sync-options"] != "" })
	original := l.Pods("dns", "")[0]
	release := holdSuccessors(l, "dns")
	begin := func() {
		n3.OrderReboot()
		awaitSuccessor(l, "dns")
	}
	onlyPod := func() *corev1.Pod {
		n3.AwaitPhase(ds.Idle)
		l.AwaitNoMarks()
		l.Await("one pod is left", func() bool { return len(l.Pods("dns", "")) == 1 })
		pod, err := l.Kube.CoreV1().Pods(lab.Namespace).Get(t.Context(), l.Pods("dns", "")[0].Name, metav1.GetOptions{})
		require.NoError(t, err)
		return pod
	}
	isAsItWas := func(after string) {
		pod := onlyPod()
		assert.Equal(t, original.UID, pod.UID, after)
		assert.Equal(t, original.Labels, pod.Labels, after)
		assert.Equal(t, original.Annotations, pod.Annotations, after)
		assert.Equal(t, original.OwnerReferences, pod.OwnerReferences, after)
	}

	begin()
	cli(t, n3, 0, "cancel")
	isAsItWas("a cancel")

	begin()
	n3.KillAgent()
	require.NoError(t, os.RemoveAll(n3.Path("state")))
	asAdmin(t, n3, "delete", "lease", "-n", "kube-system", "zedkube-record-n3")
	n3.StartAgent()
	l.Await("the cordon is lifted", func() bool { return !n3.Object().Spec.Unschedulable })
	isAsItWas("a lost record")

	begin()
	n3.KillAgent()
	assert.Contains(t, afar(t, l, 1, "release", "", "--yes", "--uncordon"), "there is no Node")
	assert.Contains(t, afar(t, l, 0, "release", "n3", "--yes", "--uncordon"), original.Name)
	l.Await("the pod is back with its ReplicaSet, without an agent", func() bool {
		pods := l.Pods("dns", "")
		return len(pods) == 1 && maps.Equal(pods[0].Annotations, original.Annotations)
	})
	require.NoError(t, os.RemoveAll(n3.Path("state")))
	asAdmin(t, n3, "delete", "lease", "-n", "kube-system", "zedkube-record-n3")
	n3.StartAgent()
	isAsItWas("a release")

	// The kubelet ends a pod for good when its host shuts down gracefully.
	begin()
	n3.PullPlug()
	asAdmin(t, l.Node("n1"), "patch", "pod", original.Name, "-n", lab.Namespace, "--subresource=status", "-p", fmt.Sprintf(`{"status": {"phase": %q}}`, corev1.PodFailed))
	release()
	n3.PowerOn()
	n3.AwaitBack(1)
	assert.NotEqual(t, original.UID, onlyPod().UID)
}

func TestWhatMayNotRunTwiceIsOnlyEvicted(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Volumes: []lab.Volume{{Name: "data", Exclusive: true}}, Apps: []lab.App{
		{Name: "recreate", Node: "n3"}, {Name: "no-surge", Node: "n3", Rolling: true}, {Name: "exempt", Node: "n3", Rolling: true},
		{Name: "stateful", Node: "n3", StatefulSet: true}, {Name: "claim", Node: "n3", Rolling: true, Volume: "data"},
		{Name: "taken-port", Node: "n3", Rolling: true, HostPort: 80}, {Name: "free-port", Node: "n3", Rolling: true, HostPort: 53},
		{Name: "by-hash", Node: "n3", Rolling: true}, {Name: "alone", Node: "n3", Rolling: true},
		{Name: "web1", Node: "n1", HostPort: 80}, {Name: "web2", Node: "n2", HostPort: 80}, {Name: "dns", Node: "n1", HostPort: 53},
	}})
	n3 := l.Node("n3")
	asAdmin(t, n3, "patch", "deployment", "no-surge", "-n", lab.Namespace, "-p", `{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}`)
	asAdmin(t, n3, "annotate", "deployment", "exempt", "-n", lab.Namespace, "zedkube.io/replace-first=false")
	asAdmin(t, n3, "expose", "pod", l.Pods("by-hash", "")[0].Name, "-n", lab.Namespace, "--port", "80") // it selects by all the pod's labels
	asAdmin(t, n3, "label", "nodes", "--all", "zone=a")
	asAdmin(t, n3, "scale", "deployment", "alone", "-n", lab.Namespace, "--replicas", "0")
	l.Await("alone has no pod", func() bool { return len(l.Pods("alone", "")) == 0 })
	asAdmin(t, n3, "patch", "deployment", "alone", "-n", lab.Namespace, "-p", `{"spec": {"template": {"spec": {"affinity": {"podAntiAffinity":
		{"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "alone"}}}]}}}}}}`)
	asAdmin(t, n3, "scale", "deployment", "alone", "-n", lab.Namespace, "--replicas", "1")
	l.Await("alone runs again", func() bool { return len(l.ReadyPods("alone", "n3")) == 1 })

	causes := map[string]string{
		"recreate": "Recreate", "no-surge": "maxSurge is 0", "exempt": "annotation", "stateful": "StatefulSet", "claim": "its claim", "taken-port": "host port",
		"by-hash": "Service", "alone": "anti-affinity",
	}
	outages := map[string]string{}
	l.Await("the Deployments count their pods", func() bool {
		return !strings.Contains(asAdmin(t, n3, "get", "deployments,statefulsets", "-n", lab.Namespace), "0/1")
	})
	for _, warning := range cliJSON[forecast](t, n3, 0, "plan").Warnings {
		if warning.Reason == ds.ReasonOutage {
			outages[warning.Name] = warning.Message
		}
	}
	assert.Len(t, outages, len(causes))
	for name, cause := range causes {
		assert.Contains(t, outages[name], cause, name)
	}

	stop := l.WatchApps("free-port")
	n3.OrderReboot()
	settled(l, n3, 1)
	assert.Equal(t, lab.Disruption{NewPods: 1}, stop())
	assert.Equal(t, 1, n3.API.Count(lab.On(http.MethodPatch, "/pods/")), "only free-port is released")
}

func TestARollMovesFewPodsTwiceAndInterruptsNone(t *testing.T) {
	site := lab.Site{Bare: true}
	var names []string
	for i := range 9 {
		names = append(names, fmt.Sprint("service", i))
		site.Apps = append(site.Apps, lab.App{Name: names[i], Node: fmt.Sprint("n", 1+i%3), Rolling: true, StartTime: time.Second})
	}
	l := start(t, site)
	stop := l.WatchApps(names...)
	afar(t, l, 0, "reboot", "--all", "--yes")
	l.AwaitNoMarks()
	disruption := stop()
	assert.Zero(t, disruption.Outage)
	assert.Equal(t, 12, disruption.NewPods, "only the first node's pods move twice")
}
