package kube

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/zedkube/zedkube/internal/model"
)

func parsePod(t *testing.T, text string) *corev1.Pod {
	pod := &corev1.Pod{}
	require.NoError(t, yaml.Unmarshal([]byte(text), pod))
	return pod
}

func TestWhatAPodDoesForOthers(t *testing.T) {
	for text, want := range map[string]model.Pod{
		`metadata: {name: web}`:                                        {},
		`metadata: {name: nfs-server-0}`:                               {StorageServer: true},
		`metadata: {labels: {zedkube.io/storage-server: "true"}}`:      {StorageServer: true},
		`spec: {containers: [{ports: [{containerPort: 3260}]}]}`:       {StorageServer: true},
		`spec: {containers: [{name: csi-attacher}]}`:                   {StorageServer: true},
		`metadata: {labels: {longhorn.io/share-manager: pvc-1}}`:       {StorageServer: true, SharedVolume: "pvc-1"},
		`spec: {volumes: [{nfs: {server: s}}]}`:                        {MountsShare: true},
		`spec: {volumes: [{name: tmp, emptyDir: {}}, {name: config}]}`: {EmptyDirs: []string{"tmp"}},
		`spec: {volumes: [{name: shm, emptyDir: {medium: Memory}}]}`:   {},
		`metadata: {labels: {cdi.kubevirt.io: importer}}`:              {Transfer: "a CDI import"},
		`metadata: {labels: {cdi.kubevirt.io: cdi-apiserver}}`:         {},
		`metadata: {labels: {kubevirt.io.virt-export-service: e}}`:     {Transfer: "the export of a VM"},

		`metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}`: {NotSafeToEvict: true},
		`metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}`:  {},
		`metadata: {name: nfs-server-0, labels: {zedkube.io/storage-server: "false"}}`:       {},
		`metadata: {labels: {longhorn.io/component: backing-image-data-source}}`:             {Transfer: "the upload or download of a backing image"},
	} {
		pod, _ := (&Client{ownPod: model.Ref{Name: "agent"}}).convertPod(parsePod(t, text))
		got := model.Pod{
			StorageServer: pod.StorageServer, SharedVolume: pod.SharedVolume, MountsShare: pod.MountsShare,
			EmptyDirs: pod.EmptyDirs, NotSafeToEvict: pod.NotSafeToEvict, Transfer: pod.Transfer,
		}
		assert.Equal(t, want, got, text)
	}
}

func TestWhatMarksAJob(t *testing.T) {
	start := time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC)
	convert := func(policy, annotation string) Pod {
		pod, _ := (&Client{ownPod: model.Ref{Name: "agent"}}).convertPod(parsePod(t, fmt.Sprintf(
			`{metadata: {annotations: {karpenter.sh/do-not-disrupt: %q}}, spec: {restartPolicy: %s}, status: {startTime: "2026-06-01T12:00:00Z"}}`, annotation, policy)))
		return pod
	}
	for policy, ends := range map[string]bool{"Always": false, "OnFailure": true, "Never": true} {
		assert.Equal(t, ends, convert(policy, "").EndsByItself, policy)
	}
	assert.True(t, convert("Never", "true").DoNotDisruptUntil.After(start.AddDate(100, 0, 0)))
	assert.Equal(t, start.Add(90*time.Minute), convert("Never", "1h30m").DoNotDisruptUntil)
	for _, value := range []string{"", "false", "soon"} {
		assert.Zero(t, convert("Never", value).DoNotDisruptUntil, value)
	}
}

func TestWhichPodIsInitializing(t *testing.T) {
	for status, want := range map[string]bool{
		`phase: Pending`: false,
		`phase: Pending, initContainerStatuses: [{state: {waiting: {}}}]`:                            false,
		`phase: Pending, initContainerStatuses: [{state: {running: {}}}]`:                            true,
		`phase: Pending, initContainerStatuses: [{state: {terminated: {}}}, {state: {waiting: {}}}]`: true,
		`phase: Running, initContainerStatuses: [{state: {terminated: {}}}]`:                         false,
	} {
		pod, _ := (&Client{}).convertPod(parsePod(t, `status: {`+status+`}`))
		assert.Equal(t, want, pod.Initializing, status)
	}
}

func TestATargetPodGivesTheSchedulersReason(t *testing.T) {
	const label = `metadata: {labels: {kubevirt.io/migrationJobUID: m}}`
	target, kept := convertUnscheduledTarget(parsePod(t, `{`+label+`, status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no room}]}}`))
	assert.True(t, kept)
	assert.Equal(t, UnscheduledTarget{MigrationUID: "m", Reason: "no room"}, target)
	_, kept = convertUnscheduledTarget(parsePod(t, label))
	assert.False(t, kept, "the scheduler has not looked at it yet")
}

func TestFreeResources(t *testing.T) {
	pod := parsePod(t, `spec: {overhead: {memory: 1Ki}, containers: [{resources: {requests: {cpu: 500m, memory: 2Ki}}}, {resources: {requests: {cpu: 1}}}]}`)
	nodes := []Node{{Node: model.Node{Name: "n1", Allocatable: model.Resources{MilliCPU: 4000, Memory: 8192}}}, {Node: model.Node{Name: "silent"}}}
	free := FreeResources(nodes, []Load{{Node: "n1", Requests: requestsOf(pod)}, {Node: "silent", Requests: requestsOf(pod)}})
	assert.Equal(t, map[string]model.Resources{"n1": {MilliCPU: 2500, Memory: 5120}}, free)
}
