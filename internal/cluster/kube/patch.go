package kube

import (
	"encoding/json"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Patch is a JSON merge patch with a spec of type S.
type Patch[S any] struct {
	Metadata PatchMeta `json:"metadata"`
	Spec     S         `json:"spec,omitzero"`
}

// PatchMeta is the metadata of a Patch. With a ResourceVersion, the API server
// refuses the patch if the object has changed.
type PatchMeta struct {
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
}

// Bytes encodes the patch.
func (p Patch[S]) Bytes() []byte {
	data, _ := json.Marshal(p) // strings, numbers and booleans always encode
	return data
}

// SetOrRemove turns each empty value into the null that removes its key.
func SetOrRemove(values map[string]string) map[string]*string {
	patch := make(map[string]*string, len(values))
	for key, value := range values {
		if patch[key] = nil; value != "" {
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

// ReadMark returns the mark in an annotation, or nil if there is none that can be read.
func ReadMark[M any](annotations map[string]string, key string) *M {
	text, set := annotations[key]
	if !set {
		return nil
	}
	mark := new(M)
	if json.Unmarshal([]byte(text), mark) != nil {
		return nil
	}
	return mark
}

// IgnoreGone makes removing an object succeed when it is gone, or when one with another UID has taken its name.
func IgnoreGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) && strings.Contains(err.Error(), "UID in") {
		return nil
	}
	return err
}
