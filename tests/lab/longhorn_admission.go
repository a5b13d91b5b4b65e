package lab

import (
	"fmt"
	"net/http"
	"slices"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
)

// SetLonghornWebhookDown takes Longhorn's webhook away, or brings it back.
// Meanwhile no agent can change a Volume or delete a Replica.
func (l *Lab) SetLonghornWebhookDown(down bool) {
	defer l.lock()()
	l.storage.webhookDown = down
}

// serveAdmission follows validateReplicaCount and validateReplicaDeletion in Longhorn's webhook.
func (s *longhornModel) serveAdmission() {
	hook := webhook{domain: "longhorn.io", serves: func() bool {
		defer s.lab.lock()()
		return !s.webhookDown && s.serves()
	}}
	volumes := match{longhorn.SchemeGroupVersion.WithResource("volumes"), registrationv1.Update, notByModels}
	replicas := match{longhorn.SchemeGroupVersion.WithResource("replicas"), registrationv1.Delete, notByModels}
	s.lab.serveValidation(hook,
		validation{volumes, http.StatusUnprocessableEntity, decoded(func(v *longhorn.Volume) string {
			return refuseReplicaCount(v.Spec.NumberOfReplicas, v.Spec.DataLocality == longhorn.DataLocalityStrictLocal)
		})},
		validation{replicas, http.StatusUnprocessableEntity,
			func(request *admissionv1.AdmissionRequest) string { return s.refuseReplicaDeletion(request.Name) }},
	)
}

func refuseReplicaCount(count int, strictLocal bool) string {
	switch {
	case count < 1 || count > 20:
		return "replica count value must between 1 to 20"
	case strictLocal && count != 1:
		return "number of replica count should be 1 when data locality is strict-local"
	default:
		return ""
	}
}

func (s *longhornModel) refuseReplicaDeletion(name string) string {
	if slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.count(Healthy) == 1 && v.first(Healthy).name == name }) {
		return fmt.Sprintf("no other healthy replica available, cannot delete replica %s", name)
	}
	return ""
}
