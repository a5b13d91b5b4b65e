package v1alpha1

import (
	"bytes"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// UnmarshalJSON decodes as much as it can, and notes the rest in Undecodable. An error
// would fail the whole list that the object is in, and so hide every other order.
func (o *NodeOperation) UnmarshalJSON(data []byte) error {
	var parts struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     json.RawMessage   `json:"spec"`
		Status   json.RawMessage   `json:"status"`
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	*o = NodeOperation{TypeMeta: parts.TypeMeta, ObjectMeta: parts.Metadata}
	if parts.Status != nil {
		if err := json.Unmarshal(parts.Status, &o.Status); err != nil {
			o.Undecodable = "its status cannot be read: " + err.Error()
		}
	}
	if parts.Spec != nil {
		// A field from a newer schema may limit the operation, so it is not passed over.
		decoder := json.NewDecoder(bytes.NewReader(parts.Spec))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&o.Spec); err != nil {
			o.Undecodable = "this release of zedkube cannot read its spec: " + err.Error()
		}
	}
	return nil
}
