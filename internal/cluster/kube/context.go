package kube

import (
	"fmt"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// NewContextConnection connects to one context of a kubeconfig, as kubectl's --context does.
// An empty path searches the usual places.
func NewContextConnection(kubeconfig, context string) (*Connection, error) {
	c := NewConnection(kubeconfig)
	source, fingerprint, err := c.locate()
	if err != nil {
		return nil, err
	}
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(source)}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	c.loaded = credentials{source: source, fingerprint: fingerprint, server: server, transport: transport}
	return c, nil
}
