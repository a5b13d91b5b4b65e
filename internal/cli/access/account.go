package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	manifests "github.com/zedkube/zedkube/conf/kubernetes"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// DefaultNamespace is where conf/kubernetes/rbac.yaml puts the ServiceAccount.
const DefaultNamespace = "kube-system"

// sharedName is that of the pods' ServiceAccount, of the agent's roles and their bindings, and of the admission policy.
const sharedName = "zedkube"

// Admin acts with an administrator's credentials.
type Admin struct {
	namespace string // of the ServiceAccount
	core      *coreclient.CoreV1Client
	rbac      *rbacclient.RbacV1Client
	admission *admissionclient.AdmissionregistrationV1Client
}

// NewAdmin does no I/O.
func NewAdmin(c *kube.Connection, namespace string) (*Admin, error) {
	core, coreErr := coreclient.NewForConfigAndClient(c.Config(), c.HTTP())
	rbac, rbacErr := rbacclient.NewForConfigAndClient(c.Config(), c.HTTP())
	admission, admissionErr := admissionclient.NewForConfigAndClient(c.Config(), c.HTTP())
	return &Admin{namespace: namespace, core: core, rbac: rbac, admission: admission}, errors.Join(coreErr, rbacErr, admissionErr)
}

// The admission policy takes an agent's node from the name of its ServiceAccount, or from the token of its pod.
const (
	nodeAccountPrefix = "zedkube-node-"
	podsNodeKey       = "authentication.kubernetes.io/node-name"
)

// NodeAccount names a node's own ServiceAccount, and the Secret with its token.
func NodeAccount(node string) string { return nodeAccountPrefix + node }

// NodeOf tells what the admission policy takes the user for. An agent's token may name no node.
func NodeOf(user authenticationv1.UserInfo) (node string, isAgent bool) {
	qualified, isAccount := strings.CutPrefix(user.Username, "system:serviceaccount:")
	_, account, _ := strings.Cut(qualified, ":")
	if node, isNodes := strings.CutPrefix(account, nodeAccountPrefix); isAccount && isNodes {
		return node, true
	}
	if isAccount && account == sharedName {
		return strings.Join(user.Extra[podsNodeKey], ","), true
	}
	return "", false
}

// EnsureAccount gives the node a ServiceAccount with the agent's roles and those grants. It takes no role away.
// The bindings are the node's own, since an upgrade replaces the subjects of the shipped ones.
func (a *Admin) EnsureAccount(ctx context.Context, node string, grants []model.Grant) error {
	metadata := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/component": "zedkube-node"}}
	}
	objects := []runtime.Object{&corev1.ServiceAccount{ObjectMeta: metadata(a.namespace, NodeAccount(node))}}
	subjects := []rbacv1.Subject{a.subject(NodeAccount(node))}

	roles := []string{sharedName}
	for _, grant := range grants {
		roles = append(roles, grant.Role())
	}
	for _, role := range roles {
		if _, err := a.rbac.ClusterRoles().Get(ctx, role, metav1.GetOptions{}); err != nil {
			return fmt.Errorf("%s; upgrade the chart, or apply this release's conf/kubernetes/rbac.yaml", kube.Explain(err))
		}
		ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role}
		objects = append(objects, &rbacv1.ClusterRoleBinding{ObjectMeta: metadata("", role+":"+node), RoleRef: ref, Subjects: subjects})
	}

	// The Role for the Lease is in turns.namespace, which only the agents' configuration tells.
	bindings, err := a.rbac.RoleBindings(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: kube.Named(sharedName).FieldSelector})
	if err != nil {
		return fmt.Errorf("find the agent's RoleBinding: %s", kube.Explain(err))
	}
	for _, shared := range bindings.Items {
		if slices.Contains(shared.Subjects, a.subject(sharedName)) {
			objects = append(objects, &rbacv1.RoleBinding{ObjectMeta: metadata(shared.Namespace, sharedName+":"+node), RoleRef: shared.RoleRef, Subjects: subjects})
		}
	}

	for _, object := range objects {
		if err := a.create(ctx, object); err != nil {
			return fmt.Errorf("create the ServiceAccount %s and its bindings: %s", NodeAccount(node), kube.Explain(err))
		}
	}
	return nil
}

func (a *Admin) subject(account string) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: a.namespace, Name: account}
}

// EnsureInstalled creates the roles and the admission policy in a cluster that lacks the ServiceAccount zedkube.
// It leaves any other alone: an administrator may have narrowed its roles, and the policy would refuse its older tokens.
func (a *Admin) EnsureInstalled(ctx context.Context) (created bool, err error) {
	_, err = a.core.ServiceAccounts(a.namespace).Get(ctx, sharedName, metav1.GetOptions{})
	switch {
	case err == nil:
		return false, nil
	case !apierrors.IsNotFound(err):
		return false, fmt.Errorf("read the agent's ServiceAccount, which takes an administrator's kubeconfig: %s", kube.Explain(err))
	case a.namespace != DefaultNamespace:
		return false, fmt.Errorf("there is no ServiceAccount %s/%s; install the Helm chart there, or leave --namespace out", a.namespace, sharedName)
	}
	// Kubernetes before 1.30 has no such resource.
	if err := a.createAll(ctx, manifests.Policy); err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("create the admission policy: %s", kube.Explain(err))
	}
	if err := a.createAll(ctx, manifests.RBAC); err != nil {
		return false, fmt.Errorf("create the agent's role: %s", kube.Explain(err))
	}
	return true, nil
}

// HasPolicy reports whether the admission policy is installed.
func (a *Admin) HasPolicy(ctx context.Context) (bool, error) {
	_, err := a.admission.ValidatingAdmissionPolicyBindings().Get(ctx, sharedName, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("read the admission policy: %s", kube.Explain(err))
	}
	return err == nil, nil
}

// createAll goes backwards. The ServiceAccount stands first, so the next run finishes an interrupted one.
func (a *Admin) createAll(ctx context.Context, manifest string) error {
	objects, err := decodeAll(manifest)
	if err != nil {
		return err
	}
	for _, object := range slices.Backward(objects) {
		if err := a.create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func decodeAll(manifest string) (objects []runtime.Object, err error) {
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(document), nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// Permissions lists what a manifest's ClusterRole and Role of that name allow, with the Role in that namespace.
func Permissions(manifest, role, namespace string) (all []authorizationv1.ResourceAttributes, err error) {
	objects, err := decodeAll(manifest)
	add := func(name, namespace string, rules []rbacv1.PolicyRule) {
		if name != role {
			return
		}
		for _, rule := range rules {
			for _, single := range rbacvalidation.BreakdownRule(rule) {
				p := authorizationv1.ResourceAttributes{Namespace: namespace, Verb: single.Verbs[0], Group: single.APIGroups[0], Name: strings.Join(single.ResourceNames, "")}
				p.Resource, p.Subresource, _ = strings.Cut(single.Resources[0], "/")
				all = append(all, p)
			}
		}
	}
	for _, object := range objects {
		switch o := object.(type) {
		case *rbacv1.ClusterRole:
			add(o.Name, metav1.NamespaceAll, o.Rules)
		case *rbacv1.Role:
			add(o.Name, namespace, o.Rules)
		}
	}
	return all, err
}

// create leaves an object that exists as it is.
func (a *Admin) create(ctx context.Context, object runtime.Object) (err error) {
	options := metav1.CreateOptions{}
	switch o := object.(type) {
	case *corev1.ServiceAccount:
		_, err = a.core.ServiceAccounts(o.Namespace).Create(ctx, o, options)
	case *rbacv1.ClusterRole:
		_, err = a.rbac.ClusterRoles().Create(ctx, o, options)
	case *rbacv1.ClusterRoleBinding:
		_, err = a.rbac.ClusterRoleBindings().Create(ctx, o, options)
	case *rbacv1.Role:
		_, err = a.rbac.Roles(o.Namespace).Create(ctx, o, options)
	case *rbacv1.RoleBinding:
		_, err = a.rbac.RoleBindings(o.Namespace).Create(ctx, o, options)
	case *admissionv1.ValidatingAdmissionPolicy:
		_, err = a.admission.ValidatingAdmissionPolicies().Create(ctx, o, options)
	case *admissionv1.ValidatingAdmissionPolicyBinding:
		_, err = a.admission.ValidatingAdmissionPolicyBindings().Create(ctx, o, options)
	default:
		err = fmt.Errorf("the manifest holds a %T", o)
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
