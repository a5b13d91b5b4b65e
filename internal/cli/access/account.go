package access

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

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
