// Package access makes a kubeconfig that has only the agent's role, on one node.
package access

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/host/textfile"
)

const (
	// entryName names the kubeconfig's only context, cluster and user.
	entryName         = "zedkube"
	maxKubeconfigSize = 1 << 20
	tokenInterval     = 200 * time.Millisecond
)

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

// Kubeconfig returns a kubeconfig for the API server at that address.
func (t Token) Kubeconfig(server string) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: entryName,
		Contexts:       map[string]*clientcmdapi.Context{entryName: {Cluster: entryName, AuthInfo: entryName}},
		Clusters:       map[string]*clientcmdapi.Cluster{entryName: {Server: server, CertificateAuthorityData: t.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{entryName: {Token: t.bearer}},
	})
}

// ErrNoAnswer means that an address cannot be tried from here. It may still work from the site.
var ErrNoAnswer = errors.New("it does not answer from here")

// Try makes one of the agent's requests with the token.
func (t Token) Try(ctx context.Context, server string) error {
	client, err := metadata.NewForConfig(&rest.Config{Host: server, BearerToken: t.bearer, TLSClientConfig: rest.TLSClientConfig{CAData: t.ca}})
	if err != nil {
		return err
	}
	_, err = client.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{Limit: 1})
	if rejected, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; give --server an address that the API server's own certificate names", rejected)
	}
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered || err == nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrNoAnswer, err)
}

// CheckServer refuses what cannot be an API server's address, or would send the token in the clear.
func CheckServer(server string) error {
	address, err := url.Parse(server)
	if err != nil || address.Scheme != "https" || address.Hostname() == "" || address.User != nil {
		return errors.New("give an address such as https://10.0.0.10:6443")
	}
	return nil
}

// IsLoopback reports whether the address leads to another place on each host.
func IsLoopback(server string) bool {
	address, err := url.Parse(server)
	if err != nil {
		return false
	}
	ip := net.ParseIP(address.Hostname())
	return strings.EqualFold(address.Hostname(), "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

// CheckReplaceable refuses a path that holds anything but an earlier kubeconfig of the agent's,
// such as the administrator's own.
func CheckReplaceable(path string) error {
	text, err := textfile.ReadText(path, maxKubeconfigSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if len(text) == 0 { // as from mktemp
		return nil
	}
	old, err := clientcmd.Load(text)
	if err != nil || len(old.AuthInfos) != 1 || old.AuthInfos[entryName] == nil {
		return fmt.Errorf("%s exists and is not a kubeconfig of the agent's; name another file", path)
	}
	return nil
}
