package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	manifests "github.com/zedkube/zedkube/conf/kubernetes"
	"github.com/zedkube/zedkube/internal/cluster/kube"
)

// EnsureRole creates the ServiceAccount and its roles if the ServiceAccount is missing.
// It changes no object that exists, since an administrator may have narrowed it.
func (a *Admin) EnsureRole(ctx context.Context) (created bool, err error) {
	_, err = a.core.ServiceAccounts(a.namespace).Get(ctx, serviceAccount, metav1.GetOptions{})
	switch {
	case err == nil:
		return false, nil
	case !apierrors.IsNotFound(err):
		return false, fmt.Errorf("read the agent's ServiceAccount, which takes an administrator's kubeconfig: %s", kube.Explain(err))
	case a.namespace != DefaultNamespace:
		return false, fmt.Errorf("there is no ServiceAccount %s/%s; install the Helm chart there, or leave --namespace out", a.namespace, serviceAccount)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), rbacv1.AddToScheme(scheme)); err != nil {
		return false, err
	}
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()
	// The manifest begins with the ServiceAccount. It is created last, so that the next run finishes an interrupted one.
	for _, document := range slices.Backward(strings.Split(manifests.RBAC, "\n---\n")) {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			return false, err
		}
		if err := a.create(ctx, object); err != nil && !apierrors.IsAlreadyExists(err) {
			return false, fmt.Errorf("create the agent's role: %s", kube.Explain(err))
		}
	}
	return true, nil
}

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
	default:
		err = fmt.Errorf("the manifest holds a %T", o)
	}
	return err
}
