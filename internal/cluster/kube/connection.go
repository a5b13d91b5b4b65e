// Package kube watches Kubernetes' own objects, and carries out steps on them.
package kube

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Connection reaches the API server through whatever the kubeconfig says now.
// The file may appear after the agent starts, and k3s rewrites it when it
// rotates its certificates, so it is checked before each request.
type Connection struct {
	path string

	mu        sync.Mutex // guards what was last loaded
	source    string
	stamp     string
	server    *url.URL
	transport http.RoundTripper
}

const inCluster = "the pod's service account"

// Connect does no I/O. An empty path searches the usual places.
func Connect(kubeconfig string) *Connection { return &Connection{path: kubeconfig} }

// Config is for building a typed client together with HTTP. The server does its
// own rate limiting, and a limit here would only slow a drain.
func (c *Connection) Config() *rest.Config {
	return &rest.Config{Host: "https://kubernetes", QPS: -1, UserAgent: "zedkube", WarningHandler: rest.NoWarnings{}}
}

// Protobuf is Config for built-in kinds, which decode several times faster that way.
func (c *Connection) Protobuf() *rest.Config {
	config := c.Config()
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return config
}

// HTTP returns the client that adds the address and the credentials.
func (c *Connection) HTTP() *http.Client {
	// A redirect would be sent to the API server too, so none is followed.
	return &http.Client{Transport: c, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Source says which credentials are in use.
func (c *Connection) Source() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.loadLocked()
	return c.source, err
}

// RoundTrip sends the request to the kubeconfig's server.
func (c *Connection) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	err := c.loadLocked()
	server, transport := c.server, c.transport
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host, request.Host = server.Scheme, server.Host, ""
	request.URL.Path = strings.TrimSuffix(server.Path, "/") + request.URL.Path
	request.Header.Set("User-Agent", "zedkube")
	return transport.RoundTrip(request)
}

func (c *Connection) loadLocked() error {
	source, stamp, err := c.find()
	if err != nil || source == c.source && stamp == c.stamp {
		return err
	}
	var config *rest.Config
	if source == inCluster {
		config, err = rest.InClusterConfig()
	} else {
		rules := &clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(source)}
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	config.DisableCompression = true // the server is near, and compressing a list takes longer than sending it
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	c.source, c.stamp, c.server, c.transport = source, stamp, server, transport
	return nil
}

// find returns where the credentials are, and a stamp that changes with them.
func (c *Connection) find() (source, stamp string, err error) {
	if c.path != "" {
		stamp, err = stampOf(c.path)
		return c.path, stamp, err
	}
	if list := os.Getenv("KUBECONFIG"); list != "" {
		for _, path := range filepath.SplitList(list) {
			one, _ := stampOf(path) // kubectl too skips those that are missing
			stamp += one
		}
		return list, stamp, nil
	}
	if os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		return inCluster, "", nil
	}
	places := []string{"/etc/rancher/k3s/k3s.yaml", "/etc/rancher/rke2/rke2.yaml", "/run/.kube/k3s/k3s.yaml"}
	if home, err := os.UserHomeDir(); err == nil {
		places = append(places, filepath.Join(home, ".kube", "config"))
	}
	for _, path := range places {
		if stamp, err = stampOf(path); err == nil {
			return path, stamp, nil
		}
	}
	return "", "", fmt.Errorf("no kubeconfig in %s; set the key kubeconfig", strings.Join(places, ", "))
}

func stampOf(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("kubeconfig: %w", err)
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("kubeconfig: %s is not a file", path)
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size()), nil
}

// Explain returns the cause of a failed request, without the placeholder URL. It is never empty.
func Explain(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok && strings.HasPrefix(failed.URL, "https://kubernetes/") {
		return failed.Err.Error()
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && err.Error() == "" {
		code := int(status.Status().Code)
		return fmt.Sprintf("the API server has answered %d %s", code, http.StatusText(code))
	}
	return cmp.Or(err.Error(), "an error without a message")
}

// Unreachable reports whether a request has failed for want of a working API
// server, and not because one has refused it.
func Unreachable(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.Status().Code
		return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !untrusted
}
