package kube

import (
	"encoding/json"
	"slices"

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
	// Shared is set if several nodes can mount it at once.
	Shared bool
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

// selectorOf takes an invalid selector as the API server does, for one that matches nothing.
func selectorOf(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func convertBudget(b *policyv1.PodDisruptionBudget) (model.Budget, bool) {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return model.Budget{
		Ref:                RefOf(b),
		ResourceVersion:    b.ResourceVersion,
		Selector:           selectorOf(b.Spec.Selector),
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
	return Claim{
		Ref: RefOf(c), Volume: c.Spec.VolumeName, Policy: c.Annotations[model.LastCopyAnnotation], Ephemeral: owner != nil && owner.Kind == "Pod",
		Shared: isShared(c.Spec),
	}, true
}

// isShared leaves out a writable block device, which is ReadWriteMany only so that a VM can migrate.
func isShared(claim corev1.PersistentVolumeClaimSpec) bool {
	if slices.Contains(claim.AccessModes, corev1.ReadWriteMany) {
		return ptr.Deref(claim.VolumeMode, "") != corev1.PersistentVolumeBlock
	}
	return slices.Equal(claim.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany})
}

func convertAttachment(a *storagev1.VolumeAttachment) (Attachment, bool) {
	volume := ptr.Deref(a.Spec.Source.PersistentVolumeName, a.Name)
	return Attachment{Node: a.Spec.NodeName, Attachment: model.Attachment{Driver: a.Spec.Attacher, Volume: volume}}, a.Spec.Attacher != longhornDriver
}

// Patch is a JSON merge patch with a spec of type S.
type Patch[S any] struct {
	Metadata PatchMeta `json:"metadata"`
	Spec     S         `json:"spec,omitzero"`
}

// PatchMeta is the metadata of a Patch. With a ResourceVersion, the API server
// refuses the patch if the object has changed, and with a UID if it is another.
type PatchMeta struct {
	UID             string             `json:"uid,omitempty"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
}

// Bytes encodes the patch.
func (p Patch[S]) Bytes() []byte {
	data, _ := json.Marshal(p) // strings, numbers and booleans always encode
	return data
}

// setOrRemove turns each empty value into the null that removes its key.
func setOrRemove(values map[string]string) map[string]*string {
	patch := make(map[string]*string, len(values))
	for key, value := range values {
		if value == "" {
			patch[key] = nil
		} else {
			patch[key] = &value
		}
	}
	return patch
}

// MarkPatch sets an annotation to the mark as JSON, or removes it for nil.
func MarkPatch[M any](key string, mark *M) map[string]*string {
	if mark == nil {
		return map[string]*string{key: nil}
	}
	data, _ := json.Marshal(mark) // marks hold strings, numbers and times
	return map[string]*string{key: new(string(data))}
}

// ReadMark returns the mark in an annotation. The mark is damaged, and nil, if the
// annotation is there but does not parse, or if complete finds a field missing.
func ReadMark[M any](annotations map[string]string, key string, complete func(M) bool) (mark *M, damaged bool) {
	text, found := annotations[key]
	if !found {
		return nil, false
	}
	var parsed M
	if err := json.Unmarshal([]byte(text), &parsed); err != nil || !complete(parsed) {
		return nil, true
	}
	return &parsed, false
}
