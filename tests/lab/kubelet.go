package lab

import (
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// BrokenImage is an image whose pods start but never become ready.
const BrokenImage = "broken"

const (
	stopTimeAnnotation = "lab/stop-time" // how long the pod takes to end
	heldAnnotation     = "lab/held"      // another model starts the pod
	kubeletWorkers     = 4
)

// kubelets starts the pods that are bound to a running node, and ends those that are deleted.
type kubelets struct {
	lab    *Lab
	queue  workqueue.TypedDelayingInterface[cache.ObjectName]
	stopAt sync.Map // types.UID to time.Time
}

func (l *Lab) startKubelets() {
	k := &kubelets{lab: l, queue: workqueue.NewTypedDelayingQueue[cache.ObjectName]()}
	l.kubelets = k
	l.pods = watchAll(l, l.Kube.CoreV1().Pods(""), &corev1.Pod{}, func(pod *corev1.Pod, deleted bool) {
		k.enqueue(pod)
		if len(claimsOf(pod)) > 0 {
			defer l.read()()
			if l.storage != nil {
				l.storage.notePod(pod, deleted)
			}
		}
	})
	work(l, k.queue, kubeletWorkers, k.sync)
}

// work handles the queue's items until the lab ends.
func work[K comparable](l *Lab, queue workqueue.TypedInterface[K], workers int, handle func(K)) {
	l.workers.Go(func() {
		<-l.t.Context().Done()
		queue.ShutDown()
	})
	for range workers {
		l.workers.Go(func() {
			for item, closed := queue.Get(); !closed; item, closed = queue.Get() {
				handle(item)
				queue.Done(item)
			}
		})
	}
}

func (k *kubelets) enqueue(pod *corev1.Pod) { k.queue.Add(cache.MetaObjectToName(pod)) }

func (k *kubelets) enqueueNode(name string) {
	for _, pod := range k.lab.pods.list() {
		if pod.Spec.NodeName == name {
			k.enqueue(pod)
		}
	}
}

func (k *kubelets) sync(name cache.ObjectName) {
	l := k.lab
	pod := l.pods.get(name.Namespace, name.Name)
	if pod == nil || !l.isUp(pod.Spec.NodeName) || !l.HasQuorum() {
		return
	}
	switch {
	case pod.DeletionTimestamp != nil:
		takes, _ := time.ParseDuration(pod.Annotations[stopTimeAnnotation])
		stopAt, _ := k.stopAt.LoadOrStore(pod.UID, time.Now().Add(takes))
		if left := time.Until(stopAt.(time.Time)); left > 0 && !finished(pod) {
			k.queue.AddAfter(name, left)
			return
		}
		l.removePod(podOf(pod))
	case finished(pod) || ready(pod) || pod.Annotations[heldAnnotation] != "":
	case pod.Status.Phase == corev1.PodRunning && broken(pod):
	case k.mounted(pod):
		l.setPhase(pod, corev1.PodRunning)
	}
}

func (k *kubelets) mounted(pod *corev1.Pod) bool {
	claims := claimsOf(pod)
	if len(claims) == 0 {
		return true
	}
	defer k.lab.read()()
	return !slices.ContainsFunc(claims, func(claim string) bool {
		v := k.lab.volume(strings.TrimSuffix(claim, claimSuffix))
		return v != nil && v.attached != pod.Spec.NodeName
	})
}

// setPhase patches, because a model's cached copy of the pod may be behind.
func (l *Lab) setPhase(pod *corev1.Pod, phase corev1.PodPhase) {
	isReady := phase == corev1.PodRunning && !broken(pod)
	patch := marshal(l, struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: choose(phase == corev1.PodRunning, pod.ResourceVersion, "")}, corev1.PodStatus{
		Phase:             phase,
		ContainerStatuses: []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, Ready: isReady}},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, LastTransitionTime: metav1.Now(),
			Status: choose(isReady, corev1.ConditionTrue, corev1.ConditionFalse)}},
	}})
	_, err := l.Kube.CoreV1().Pods(pod.Namespace).Patch(l.t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	l.failed(err)
}

// podRef names a pod that a model has made.
type podRef struct {
	namespace, name string
	uid             types.UID
}

func podOf(pod *corev1.Pod) *podRef { return &podRef{pod.Namespace, pod.Name, pod.UID} }

// createPod returns nil if that fails.
func (l *Lab) createPod(pod *corev1.Pod) *podRef {
	pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "none"}}
	created, err := l.Kube.CoreV1().Pods(pod.Namespace).Create(l.t.Context(), pod, metav1.CreateOptions{})
	if l.failed(err) {
		return nil
	}
	return podOf(created)
}

// lookup returns the cached pod, or else whether it is gone rather than not yet cached.
func (l *Lab) lookup(ref *podRef) (pod *corev1.Pod, gone bool) {
	if ref == nil {
		return nil, true
	}
	if pod := l.pods.get(ref.namespace, ref.name); pod != nil && pod.UID == ref.uid {
		return pod, false
	}
	return nil, l.pods.gone(ref.uid)
}

// ending reports whether the pod is gone or on its way out.
func (l *Lab) ending(ref *podRef) bool {
	pod, gone := l.lookup(ref)
	return gone || pod != nil && pod.DeletionTimestamp != nil
}

// removePod deletes the pod without a grace period. The reference may be nil.
func (l *Lab) removePod(ref *podRef) {
	if ref != nil {
		l.failed(l.Kube.CoreV1().Pods(ref.namespace).Delete(l.t.Context(), ref.name,
			metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(ref.uid))}))
	}
}

func claimsOf(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return claims
}

func broken(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == BrokenImage }

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func ready(pod *corev1.Pod) bool {
	return pod != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
