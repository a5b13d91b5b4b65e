package kube

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/zedkube/zedkube/internal/model"
)

// Claim is a PersistentVolumeClaim.
type Claim struct {
	model.Ref
	Volume string // the PersistentVolume that it is bound to
	Policy string // what to do about a last copy
	// Ephemeral is set if it belongs to a pod, and is deleted with that.
	Ephemeral bool
}

// Attachment is a model.Attachment with its node, and without its claim.
type Attachment struct {
	model.Attachment
	Node string
}

const longhornDriver = "driver.longhorn.io"

// RefOf names an object.
func RefOf(object metav1.Object) model.Ref {
	return model.Ref{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func convertBudget(b *policyv1.PodDisruptionBudget) (model.Budget, bool) {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the API server takes it
	}
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return model.Budget{
		Ref:                RefOf(b),
		ResourceVersion:    b.ResourceVersion,
		Selector:           selector,
		Observed:           b.Status.ObservedGeneration >= b.Generation,
		DisruptionsAllowed: int(b.Status.DisruptionsAllowed),
		CurrentHealthy:     int(b.Status.CurrentHealthy),
		DesiredHealthy:     int(b.Status.DesiredHealthy),
		ExpectedPods:       int(b.Status.ExpectedPods),
		AllowsUnready:      policy != nil && *policy == policyv1.AlwaysAllow,
	}, true
}

func convertClaim(c *corev1.PersistentVolumeClaim) (Claim, bool) {
	owner := metav1.GetControllerOfNoCopy(c)
	return Claim{Ref: RefOf(c), Volume: c.Spec.VolumeName, Policy: c.Annotations[model.LastCopyAnnotation], Ephemeral: owner != nil && owner.Kind == "Pod"}, true
}

func convertAttachment(a *storagev1.VolumeAttachment) (Attachment, bool) {
	volume := ptr.Deref(a.Spec.Source.PersistentVolumeName, a.Name)
	return Attachment{Node: a.Spec.NodeName, Attachment: model.Attachment{Driver: a.Spec.Attacher, Volume: volume}}, a.Spec.Attacher != longhornDriver
}
