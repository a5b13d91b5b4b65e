package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// writer is the part of a typed client that the models write with.
type writer[T metav1.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// mirror remembers what a model last wrote of one object. Only the difference
// is sent, so an idle model costs nothing and the fields of others stay as they are.
type mirror struct {
	uid          types.UID // empty until the object is created
	body, status []byte
}

// put creates the object, or patches what has changed, and then its status subresource.
func put[T metav1.Object](l *Lab, m *mirror, api writer[T], want T) {
	if putSpec(l, m, api, want) {
		_, status := split(l, want)
		patchChange(l, api, want.GetName(), &m.status, status, "status")
	}
}

// putSpec is put for an object whose status belongs to a real controller.
func putSpec[T metav1.Object](l *Lab, m *mirror, api writer[T], want T) (exists bool) {
	body, _ := split(l, want)
	if m.uid != "" {
		patchChange(l, api, want.GetName(), &m.body, body)
		return true
	}
	created, err := api.Create(l.t.Context(), want, metav1.CreateOptions{})
	if l.failed(err) {
		return false
	}
	*m = mirror{uid: created.GetUID(), body: body, status: []byte("{}")}
	return true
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

// failed reports whether a model's call failed. Losing a race is normal;
// anything else is a fault of the lab, and fails the test.
func (l *Lab) failed(err error) bool {
	if err != nil && l.t.Context().Err() == nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		l.harmed.Store(true)
		l.t.Errorf("lab: %v", err)
	}
	return err != nil
}

func controlledBy(apiVersion, kind, name string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid, Controller: new(true)}}
}

func stamp(t time.Time) string {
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
