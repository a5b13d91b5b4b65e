package lab

import (
	"fmt"
	"os"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

const twinSuffix = ":all-nodes"

// applyRights gives the agents exactly the roles that the project ships, with every optional one, under its admission policy.
func (l *Lab) applyRights() {
	for _, name := range []string{"policy", "rbac", "grant-copy-volumes", "grant-stop-workloads", "grant-create-pods"} {
		text, err := os.ReadFile(l.projectPath("conf/kubernetes/" + name + ".yaml"))
		l.must(err)
		for _, document := range l.documents(text) {
			object, _, err := scheme.Codecs.UniversalDeserializer().Decode(document, nil, nil)
			l.must(err)
			l.must(l.createRight(object))
			if twin := l.forNodes(object); twin != nil {
				l.must(l.createRight(twin))
			}
		}
	}
}

// forNodes returns the twin of a binding that is for the nodes' accounts, or nil for any other object.
// As with zedkube kubeconfig, applying the manifests again leaves it alone.
func (l *Lab) forNodes(object runtime.Object) runtime.Object {
	var accounts []rbacv1.Subject
	for _, node := range l.site.Nodes {
		accounts = append(accounts, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: nodeAccount(node)})
	}
	twin := func(of metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: of.Namespace, Name: of.Name + twinSuffix, Labels: map[string]string{"app.kubernetes.io/component": "zedkube-node"}}
	}
	switch o := object.(type) {
	case *rbacv1.ClusterRoleBinding:
		return &rbacv1.ClusterRoleBinding{ObjectMeta: twin(o.ObjectMeta), RoleRef: o.RoleRef, Subjects: accounts}
	case *rbacv1.RoleBinding:
		return &rbacv1.RoleBinding{ObjectMeta: twin(o.ObjectMeta), RoleRef: o.RoleRef, Subjects: accounts}
	}
	return nil
}

func (l *Lab) createRight(object runtime.Object) (err error) {
	ctx, create := l.t.Context(), metav1.CreateOptions{}
	rbac, admission := l.Kube.RbacV1(), l.Kube.AdmissionregistrationV1()
	switch o := object.(type) {
	case *corev1.ServiceAccount:
		_, err = l.Kube.CoreV1().ServiceAccounts(o.Namespace).Create(ctx, o, create)
	case *rbacv1.ClusterRole:
		_, err = rbac.ClusterRoles().Create(ctx, o, create)
	case *rbacv1.ClusterRoleBinding:
		_, err = rbac.ClusterRoleBindings().Create(ctx, o, create)
	case *rbacv1.Role:
		_, err = rbac.Roles(o.Namespace).Create(ctx, o, create)
	case *rbacv1.RoleBinding:
		_, err = rbac.RoleBindings(o.Namespace).Create(ctx, o, create)
	case *admissionv1.ValidatingAdmissionPolicy:
		_, err = admission.ValidatingAdmissionPolicies().Create(ctx, o, create)
	case *admissionv1.ValidatingAdmissionPolicyBinding:
		_, err = admission.ValidatingAdmissionPolicyBindings().Create(ctx, o, create)
	default:
		err = fmt.Errorf("a manifest holds a %T, which the lab cannot apply", o)
	}
	return err
}

// awaitPolicy returns once the API server, which loads policies every second, holds the agents to it.
func (l *Lab) awaitPolicy() {
	leases := l.asAgent(l.site.Nodes[0]).CoordinationV1().Leases(metav1.NamespaceSystem)
	l.Await("the admission policy is in force", func() bool {
		foreign := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "foreign"}}
		_, err := leases.Create(l.t.Context(), foreign, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
	})
}

func (l *Lab) asAgent(node string) kubernetes.Interface {
	config := rest.CopyConfig(l.REST)
	config.BearerToken = l.agentToken(node)
	client, err := kubernetes.NewForConfig(config)
	l.must(err)
	return client
}

// Revoke takes an optional role, such as "copy-volumes", from the agents. It returns once the API server knows.
func (l *Lab) Revoke(grant string) {
	ctx, name := l.t.Context(), "zedkube-"+grant
	role, err := l.Kube.RbacV1().ClusterRoles().Get(ctx, name, metav1.GetOptions{})
	l.must(err)
	l.must(l.Kube.RbacV1().ClusterRoleBindings().Delete(ctx, name, metav1.DeleteOptions{}))
	l.must(l.Kube.RbacV1().ClusterRoleBindings().Delete(ctx, name+twinSuffix, metav1.DeleteOptions{}))
	rule := role.Rules[0]
	question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Group: rule.APIGroups[0], Resource: rule.Resources[0], Verb: rule.Verbs[0]}}}
	reviews := l.asAgent(l.site.Nodes[0]).AuthorizationV1().SelfSubjectAccessReviews()
	l.Await("the agents have lost "+name, func() bool {
		answer, err := reviews.Create(ctx, question, metav1.CreateOptions{})
		return err == nil && !answer.Status.Allowed
	})
}
