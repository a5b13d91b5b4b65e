package kube

import (
	"encoding/json"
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
