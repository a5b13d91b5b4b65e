// Package kube watches Kubernetes' own objects, and carries out steps on them.
package kube

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Connection reaches the API server through whatever the kubeconfig says now.
// The file may appear after the agent starts, and k3s rewrites it when it
// rotates its certificates, so it is checked before each request.
type Connection struct {
	path string

	mu     sync.Mutex // guards loaded
	loaded credentials
}

// credentials are a kubeconfig, or the pod's service account, ready for use.
type credentials struct {
	source      string // one path, a list as in $KUBECONFIG, or inCluster
	fingerprint string // changes when the files do
	server      *url.URL
	transport   http.RoundTripper
}

// placeholderHost is the clients' address, which RoundTrip replaces with the kubeconfig's.
const placeholderHost = "https://kubernetes"

const inCluster = "the pod's service account"

// NewConnection does no I/O. An empty path searches the usual places.
func NewConnection(kubeconfig string) *Connection { return &Connection{path: kubeconfig} }

// Config is for building a typed client, together with the result of HTTP.
// It sets no rate limit: the server has its own, and one here would only slow a drain.
func (c *Connection) Config() *rest.Config {
	return &rest.Config{Host: placeholderHost, QPS: -1, UserAgent: "zedkube", WarningHandler: rest.NoWarnings{}}
}

// ProtobufConfig is Config for built-in kinds, which decode several times faster that way.
func (c *Connection) ProtobufConfig() *rest.Config {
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
	current, err := c.current()
	return current.source, err
}

// RoundTrip sends the request to the kubeconfig's server.
func (c *Connection) RoundTrip(request *http.Request) (*http.Response, error) {
	current, err := c.current()
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Host = ""
	request.URL.Scheme = current.server.Scheme
	request.URL.Host = current.server.Host
	request.URL.Path = strings.TrimSuffix(current.server.Path, "/") + request.URL.Path
	request.Header.Set("User-Agent", "zedkube")
	return current.transport.RoundTrip(request)
}

// current loads the credentials again if their files have changed.
func (c *Connection) current() (credentials, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	source, fingerprint, err := c.locate()
	if err != nil {
		return credentials{}, err
	}
	if source == c.loaded.source && fingerprint == c.loaded.fingerprint {
		return c.loaded, nil
	}
	server, transport, err := loadCredentials(source)
	if err != nil {
		return credentials{}, fmt.Errorf("%s: %w", source, err)
	}
	c.loaded = credentials{source: source, fingerprint: fingerprint, server: server, transport: transport}
	return c.loaded, nil
}

func loadCredentials(source string) (*url.URL, http.RoundTripper, error) {
	config, err := restConfig(source)
	if err != nil {
		return nil, nil, err
	}
	config.DisableCompression = true // on a local network, compressing a list takes longer than sending it
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, nil, err
	}
	transport, err := rest.TransportFor(config)
	return server, transport, err
}

func restConfig(source string) (*rest.Config, error) {
	if source == inCluster {
		return rest.InClusterConfig()
	}
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(source)}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
}

// locate returns where the credentials are, and a fingerprint that changes with them.
func (c *Connection) locate() (source, fingerprint string, err error) {
	if c.path != "" {
		fingerprint, err = fingerprintOf(c.path)
		return c.path, fingerprint, err
	}
	if list := os.Getenv("KUBECONFIG"); list != "" {
		for _, path := range filepath.SplitList(list) {
			one, _ := fingerprintOf(path) // kubectl too skips files that are missing
			fingerprint += one
		}
		return list, fingerprint, nil
	}
	if os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		return inCluster, "", nil
	}
	places := []string{"/etc/rancher/k3s/k3s.yaml", "/etc/rancher/rke2/rke2.yaml", "/run/.kube/k3s/k3s.yaml"}
	if home, err := os.UserHomeDir(); err == nil {
		places = append(places, filepath.Join(home, ".kube", "config"))
	}
	for _, path := range places {
		if fingerprint, err := fingerprintOf(path); err == nil {
			return path, fingerprint, nil
		}
	}
	return "", "", fmt.Errorf("no kubeconfig in %s; set the key kubeconfig", strings.Join(places, ", "))
}

func fingerprintOf(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("kubeconfig: %w", err)
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("kubeconfig: %s is not a file", path)
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size()), nil
}
