package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// writer is the part of a typed client that the models write with.
type writer[T metav1.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// lastWritten remembers what a model last wrote of one object. Only the difference
// is sent, so an idle model costs nothing and the fields of others stay as they are.
type lastWritten struct {
	uid          types.UID // empty until the object is created
	body, status []byte
}

// put creates the object, or patches what has changed, and then its status subresource.
func put[T metav1.Object](l *Lab, m *lastWritten, api writer[T], want T) {
	putSpec(l, m, api, want)
	if m.uid == "" {
		return
	}
	_, status := split(l, want)
	patchChange(l, api, want.GetName(), &m.status, status, "status")
}

// putSpec is put for an object whose status belongs to a real controller.
func putSpec[T metav1.Object](l *Lab, m *lastWritten, api writer[T], want T) {
	body, _ := split(l, want)
	if m.uid != "" {
		patchChange(l, api, want.GetName(), &m.body, body)
		return
	}
	created, err := api.Create(l.t.Context(), want, metav1.CreateOptions{})
	if l.failed(err) {
		return
	}
	*m = lastWritten{uid: created.GetUID(), body: body, status: []byte("{}")}
}

func patchChange[T metav1.Object](l *Lab, api writer[T], name string, last *[]byte, want []byte, subresource ...string) {
	if bytes.Equal(*last, want) {
		return
	}
	patch, err := jsonpatch.CreateMergePatch(*last, want)
	if err == nil {
		_, err = api.Patch(l.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}, subresource...)
	}
	if !l.failed(err) {
		*last = want
	}
}

// split returns the object as two JSON documents: its status, and the rest.
func split(l *Lab, object metav1.Object) (body, status []byte) {
	var fields map[string]json.RawMessage
	l.failed(json.Unmarshal(marshal(l, object), &fields))
	status = marshal(l, struct {
		Status json.RawMessage `json:"status,omitempty"`
	}{fields["status"]})
	delete(fields, "status")
	return marshal(l, fields), status
}

func marshal[T any](l *Lab, value T) []byte {
	data, err := json.Marshal(value)
	l.failed(err)
	return data
}

func controlledBy(apiVersion, kind, name string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid, Controller: new(true)}}
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
