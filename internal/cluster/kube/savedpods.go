package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/internal/model"
)

// manifestOf returns what creates a pod without a controller again, on the same node. It is nil if a new pod could
// not take this one's place: a pod that must run only once, and one whose ephemeral volume is deleted with it.
func manifestOf(p *corev1.Pod) json.RawMessage {
	hasEphemeral := slices.ContainsFunc(p.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Ephemeral != nil })
	if metav1.GetControllerOfNoCopy(p) != nil || p.Spec.RestartPolicy == corev1.RestartPolicyNever || hasEphemeral {
		return nil
	}
	saved := corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, Labels: p.Labels, Annotations: p.Annotations, OwnerReferences: p.OwnerReferences},
		Spec:       p.Spec,
	}
	saved.Spec.EphemeralContainers = nil // a new pod may have none
	// Admission derives these from the pod's classes, and refuses values that have gone out of date.
	saved.Spec.Priority, saved.Spec.PreemptionPolicy, saved.Spec.Overhead = nil, nil, nil
	data, _ := json.Marshal(saved) // an API type always encodes
	return data
}

// CreatePod makes a saved pod again. It succeeds too if the pod has a successor already, or has run to its end.
func (c *Client) CreatePod(ctx context.Context, s model.CreatePod) error {
	err := c.createPod(ctx, s.SavedPod, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	// The agent's role has no get, and its watch shows neither finished pods nor those of other nodes.
	list, listErr := c.core.Pods(s.Namespace).List(ctx, metav1.ListOptions{FieldSelector: Named(s.Name).FieldSelector})
	if listErr != nil || len(list.Items) == 0 {
		return errors.Join(err, listErr)
	}
	switch existing := list.Items[0]; {
	case string(existing.UID) != s.UID:
		return nil
	case existing.DeletionTimestamp != nil:
	case existing.Status.Phase == corev1.PodSucceeded:
		return nil
	case existing.Status.Phase == corev1.PodFailed: // the host has gone down before the eviction was sent
		return errors.Join(err, c.RemovePod(ctx, model.RemovePod{Ref: s.Ref, UID: s.UID, Force: true}))
	}
	return err
}

// DryRunCreatePod succeeds if the API server would take the pod. It looks for the name only after
// admission, and checks a quota last, which still counts the pod that is to go first.
func (c *Client) DryRunCreatePod(ctx context.Context, s model.DryRunCreatePod) error {
	err := c.createPod(ctx, s.SavedPod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota") {
		return nil
	}
	return err
}

func (c *Client) createPod(ctx context.Context, saved model.SavedPod, options metav1.CreateOptions) error {
	var pod corev1.Pod
	if err := json.Unmarshal(saved.Manifest, &pod); err != nil {
		return fmt.Errorf("its saved manifest: %w", err)
	}
	_, err := c.core.Pods(saved.Namespace).Create(ctx, &pod, options)
	return err
}
