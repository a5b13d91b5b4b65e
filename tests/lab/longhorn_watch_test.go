package lab_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/zedkube/zedkube/tests/lab"
)

// change is one new state of an object, in few words.
type change struct {
	object, state string
	revision      int // etcd's, which orders the changes of all objects
	at            time.Time
}

// timeline is what a client that watches Longhorn's namespace gets to see.
type timeline struct {
	lab     *lab.Lab
	mu      sync.Mutex
	changes []change
}

func watchLonghorn(t *testing.T, l *lab.Lab) *timeline {
	const namespace = lab.LonghornNamespace
	seen := &timeline{lab: l}
	for _, start := range []func(context.Context, metav1.ListOptions) (watch.Interface, error){
		l.Longhorn.Nodes(namespace).Watch, l.Longhorn.InstanceManagers(namespace).Watch, l.Longhorn.Volumes(namespace).Watch,
		l.Longhorn.Engines(namespace).Watch, l.Longhorn.Replicas(namespace).Watch, l.Kube.CoreV1().Pods(namespace).Watch,
	} {
		watcher, err := start(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
		require.NoError(t, err)
		go func() {
			for event := range watcher.ResultChan() {
				if object, ok := event.Object.(metav1.Object); ok {
					seen.add(object, event.Type == watch.Deleted)
				}
			}
		}()
	}
	return seen
}

func (seen *timeline) add(object metav1.Object, deleted bool) {
	c := change{at: time.Now()}
	c.object, c.state = describe(object)
	c.revision, _ = strconv.Atoi(object.GetResourceVersion())
	if deleted {
		c.state = "deleted"
	}
	if c.state != "" && c.state != seen.last(c.object).state {
		seen.mu.Lock()
		defer seen.mu.Unlock()
		seen.changes = append(seen.changes, c)
	}
}

func (seen *timeline) of(object string) []change {
	seen.mu.Lock()
	defer seen.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(seen.changes), func(c change) bool { return c.object != object })
}

func (seen *timeline) last(object string) change {
	if all := seen.of(object); len(all) > 0 {
		return all[len(all)-1]
	}
	return change{}
}

// await waits until the object is in that state, and returns the change that brought it there.
func (seen *timeline) await(object, state string) (last change) {
	seen.lab.Await(object+" is "+state, func() bool {
		last = seen.last(object)
		return last.state == state
	})
	return last
}

// since gives the states that the object has had after a change.
func (seen *timeline) since(start change, object string) (states []string) {
	for _, c := range seen.of(object) {
		if c.revision > start.revision {
			states = append(states, c.state)
		}
	}
	return states
}

// describe gives no state for an object whose status has yet to be written.
func describe(object metav1.Object) (name, state string) {
	switch o := object.(type) {
	case *longhorn.Node:
		return "node " + o.Name, describeNode(o)
	case *longhorn.InstanceManager:
		return "instances " + o.Spec.NodeID, string(o.Status.CurrentState)
	case *longhorn.Volume:
		return "volume " + o.Name, strings.TrimSpace(fmt.Sprintf("%s %s %s", o.Status.State, o.Status.Robustness, o.Status.OwnerID))
	case *longhorn.Engine:
		return "engine " + o.Spec.VolumeName, describeEngine(o)
	case *longhorn.Replica:
		return "replica " + o.Spec.VolumeName + " " + o.Spec.NodeID, describeReplica(o)
	case *corev1.Pod:
		return cmp.Or(o.Labels["app"], o.Labels["longhorn.io/component"]) + " " + o.Spec.NodeName, describePod(o)
	}
	return "", ""
}

func describeNode(node *longhorn.Node) string {
	if len(node.Status.Conditions) == 0 {
		return ""
	}
	words := []string{cmp.Or(node.Status.Conditions[0].Reason, "Ready")}
	for _, disk := range node.Status.DiskStatus {
		for _, c := range disk.Conditions {
			words = append(words, fmt.Sprintf("%s=%s%s", c.Type, c.Status, c.Reason))
		}
	}
	return strings.Join(words, " ")
}

// describeEngine leaves out all progress but 99%.
func describeEngine(engine *longhorn.Engine) string {
	words := []string{}
	for _, name := range slices.Sorted(maps.Keys(engine.Status.ReplicaModeMap)) {
		words = append(words, strings.Split(name, "-")[2]+":"+string(engine.Status.ReplicaModeMap[name]))
	}
	for _, rebuild := range engine.Status.RebuildStatus {
		if rebuild.Progress == 99 {
			words = append(words, "99%")
		}
	}
	return cmp.Or(strings.Join(words, " "), string(engine.Status.CurrentState))
}

// describeReplica goes by the spec alone.
func describeReplica(replica *longhorn.Replica) string {
	state := fmt.Sprint("retries=", replica.Spec.RebuildRetryCount)
	if replica.Spec.HealthyAt != "" {
		state += " healthyAt"
	}
	if replica.Spec.FailedAt != "" {
		state += " failedAt"
	}
	return state
}

func describePod(pod *corev1.Pod) string {
	if len(pod.Status.ContainerStatuses) == 0 {
		return ""
	}
	container := pod.Status.ContainerStatuses[0]
	return fmt.Sprintf("%s started=%t ready=%t", pod.Status.Phase, container.State.Running != nil, container.Ready)
}
