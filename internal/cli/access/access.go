// Package access makes a kubeconfig that has only the agent's role, on one node.
package access

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"

	"github.com/zedkube/zedkube/internal/cluster/kube"
)

// DefaultNamespace is where conf/kubernetes/rbac.yaml puts the ServiceAccount.
const DefaultNamespace = "kube-system"

const (
	// sharedName is that of the pods' ServiceAccount, of the agent's roles and their bindings, and of the admission policy.
	sharedName    = "zedkube"
	tokenInterval = 200 * time.Millisecond
)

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

// Token authenticates as a node's ServiceAccount.
type Token struct {
	// Secret holds it, and deleting that revokes it.
	Secret string
	bearer string
	ca     []byte // the cluster's
}

// Token returns that node's token, and makes it if need be.
// It is a Secret's token, because that kind does not expire, and nobody is on site to renew one.
func (a *Admin) Token(ctx context.Context, node string) (Token, error) {
	name := NodeAccount(node)
	secrets := a.core.Secrets(a.namespace)
	_, err := secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{corev1.ServiceAccountNameKey: name}},
		Type:       corev1.SecretTypeServiceAccountToken,
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return Token{}, fmt.Errorf("create the Secret %s/%s: %s", a.namespace, name, kube.Explain(err))
	}

	token := Token{Secret: name}
	err = wait.PollUntilContextCancel(ctx, tokenInterval, true, func(ctx context.Context) (bool, error) {
		secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		if secret.Type != corev1.SecretTypeServiceAccountToken || secret.Annotations[corev1.ServiceAccountNameKey] != name {
			return false, errors.New("it exists, and is not a token of the ServiceAccount " + name)
		}
		token.bearer = string(secret.Data[corev1.ServiceAccountTokenKey])
		token.ca = secret.Data[corev1.ServiceAccountRootCAKey]
		return token.bearer != "", nil
	})
	switch {
	case wait.Interrupted(err):
		return Token{}, fmt.Errorf("the Secret %s/%s has been given no token; check that kube-controller-manager runs", a.namespace, name)
	case err != nil:
		return Token{}, fmt.Errorf("the Secret %s/%s: %s", a.namespace, name, kube.Explain(err))
	}
	return token, nil
}
