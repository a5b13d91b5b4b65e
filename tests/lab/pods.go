package lab

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// podRef names a pod that a model has made.
type podRef struct {
	namespace, name string
	uid             types.UID
}

func podOf(pod *corev1.Pod) *podRef { return &podRef{pod.Namespace, pod.Name, pod.UID} }

// createPod returns nil if that fails.
func (l *Lab) createPod(pod *corev1.Pod) *podRef {
	if len(pod.Spec.Containers) == 0 {
		pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "none"}}
	}
	created, err := l.Kube.CoreV1().Pods(pod.Namespace).Create(l.t.Context(), pod, metav1.CreateOptions{})
	if l.failed(err) {
		return nil
	}
	return podOf(created)
}

// cachedPod returns the cached pod, or else whether it is gone rather than not yet cached.
func (l *Lab) cachedPod(ref *podRef) (pod *corev1.Pod, gone bool) {
	if ref == nil {
		return nil, true
	}
	if pod := l.pods.get(ref.namespace, ref.name); pod != nil && pod.UID == ref.uid {
		return pod, false
	}
	return nil, l.pods.gone(ref.uid)
}

// podEnds reports whether the pod is gone or on its way out.
func (l *Lab) podEnds(ref *podRef) bool {
	pod, gone := l.cachedPod(ref)
	return gone || pod != nil && pod.DeletionTimestamp != nil
}

// clearFailed removes the pod if it has ended, and reports whether it is gone.
func (l *Lab) clearFailed(ref *podRef) bool {
	pod, gone := l.cachedPod(ref)
	if pod != nil && finished(pod) {
		l.removePod(ref)
	}
	return gone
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

// unschedulable returns the scheduler's refusal of the pod, or nil.
func unschedulable(pod *corev1.Pod) *corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return &c
		}
	}
	return nil
}

func ready(pod *corev1.Pod) bool {
	return pod != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
