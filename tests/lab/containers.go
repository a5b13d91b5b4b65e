package lab

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// containerStatus returns the status of the pod's first container, which is all that the kubelets report.
func containerStatus(pod *corev1.Pod) (status corev1.ContainerStatus) {
	if len(pod.Status.ContainerStatuses) > 0 {
		return pod.Status.ContainerStatuses[0]
	}
	return status
}

func runningContainer(pod *corev1.Pod) *corev1.ContainerStateRunning {
	return containerStatus(pod).State.Running
}

func runningSince(start metav1.Time) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: start.Rfc3339Copy()}}
}

func terminated(pod *corev1.Pod, exitCode int32, reason string) corev1.ContainerState {
	state := &corev1.ContainerStateTerminated{ExitCode: exitCode, Reason: reason, FinishedAt: metav1.Now()}
	if running := runningContainer(pod); running != nil {
		state.StartedAt = running.StartedAt
	}
	return corev1.ContainerState{Terminated: state}
}

// nextStatus gives each run of the container an ID of its own.
func nextStatus(pod *corev1.Pod, state corev1.ContainerState, isReady bool) corev1.ContainerStatus {
	status := containerStatus(pod)
	before := status.State
	sameRun := state.Running == nil || before.Running != nil && before.Running.StartedAt.Equal(&state.Running.StartedAt)
	if !sameRun && status.ContainerID != "" {
		status.RestartCount++
		status.LastTerminationState = corev1.ContainerState{Terminated: before.Terminated}
	}
	status.Name = pod.Spec.Containers[0].Name
	status.ContainerID = fmt.Sprintf("containerd://%s-%d", pod.UID, status.RestartCount)
	status.State = state
	status.Started = new(state.Running != nil)
	status.Ready = isReady
	return status
}

func (l *Lab) setPhase(pod *corev1.Pod, phase corev1.PodPhase) {
	switch phase {
	case corev1.PodRunning:
		l.setStatus(pod, phase, runningSince(metav1.Now()), !broken(pod))
	case corev1.PodSucceeded:
		l.setStatus(pod, phase, terminated(pod, 0, "Completed"), false)
	default:
		l.setStatus(pod, phase, terminated(pod, 1, "Error"), false)
	}
}

// setStatus patches, because a model's cached copy of the pod may be behind.
func (l *Lab) setStatus(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState, isReady bool) {
	patch := marshal(l, struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: choose(phase == corev1.PodRunning, pod.ResourceVersion, "")}, corev1.PodStatus{
		Phase:             phase,
		ContainerStatuses: []corev1.ContainerStatus{nextStatus(pod, state, isReady)},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, LastTransitionTime: metav1.Now(),
			Status: choose(isReady, corev1.ConditionTrue, corev1.ConditionFalse)}},
	}})
	_, err := l.Kube.CoreV1().Pods(pod.Namespace).Patch(l.t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	l.failed(err)
}
