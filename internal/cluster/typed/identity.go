package typed

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Authentication is the client for the question whose credentials these are.
type Authentication struct{ Group }

// NewAuthentication does no I/O.
func NewAuthentication(server Server) (Authentication, error) {
	group, err := newBuiltInGroup(server, authenticationv1.SchemeGroupVersion, authenticationv1.AddToScheme)
	return Authentication{group}, err
}

// SelfSubjectReviews returns the client for that kind, which has no list.
func (g Authentication) SelfSubjectReviews() *Client[*authenticationv1.SelfSubjectReview, *metav1.List] {
	return NewClient[authenticationv1.SelfSubjectReview, metav1.List](g.Group, "selfsubjectreviews", metav1.NamespaceNone)
}

// Admission is the client for admission policies.
type Admission struct{ Group }

// NewAdmission does no I/O.
func NewAdmission(server Server) (Admission, error) {
	group, err := newBuiltInGroup(server, admissionv1.SchemeGroupVersion, admissionv1.AddToScheme)
	return Admission{group}, err
}

// Policies returns the client for ValidatingAdmissionPolicies.
func (g Admission) Policies() *Client[*admissionv1.ValidatingAdmissionPolicy, *metav1.List] {
	return NewClient[admissionv1.ValidatingAdmissionPolicy, metav1.List](g.Group, "validatingadmissionpolicies", metav1.NamespaceNone)
}

// Bindings returns the client for ValidatingAdmissionPolicyBindings.
func (g Admission) Bindings() *Client[*admissionv1.ValidatingAdmissionPolicyBinding, *metav1.List] {
	return NewClient[admissionv1.ValidatingAdmissionPolicyBinding, metav1.List](g.Group, "validatingadmissionpolicybindings", metav1.NamespaceNone)
}
