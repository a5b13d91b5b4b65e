package cli

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
)

// Target holds the flags that say which nodes a command is for. At most one is set.
// The zero value stands for this host.
type Target struct {
	Nodes    []string
	Selector labels.Selector // nil if not given
	All      bool
}

// IsThisHost reports whether no node is chosen, so that the command goes to the agent on this host.
func (t Target) IsThisHost() bool { return len(t.Nodes) == 0 && t.Selector == nil && !t.All }

// Validate refuses flags that contradict each other.
func (t Target) Validate() error {
	named := len(t.Nodes) > 0
	if named && t.All || t.Selector != nil && (named || t.All) {
		return UsageError("use only one of --node, --selector and --all")
	}
	return nil
}

// Matches reports whether the flags choose that node.
func (t Target) Matches(node model.Node) bool {
	if t.Selector != nil {
		return t.Selector.Matches(node.Labels)
	}
	return t.All || slices.Contains(t.Nodes, node.Name)
}

// Select returns the chosen ones among a site's nodes. It fails if a named node is missing, or none is chosen.
func (t Target) Select(nodes []model.Node) ([]model.Node, error) {
	for _, name := range t.Nodes {
		if !slices.ContainsFunc(nodes, func(n model.Node) bool { return n.Name == name }) {
			return nil, fmt.Errorf("the cluster has no Node %q; zedkube status --all lists them", name)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(nodes), func(n model.Node) bool { return !t.Matches(n) })
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case t.Selector != nil:
		return nil, fmt.Errorf("no Node matches the selector %q", t.Selector)
	}
	return nil, errors.New("the cluster has no Nodes")
}

// checkTarget keeps a command that was meant for a site from acting on the host that it is typed on.
func (a *App) checkTarget(target Target) error {
	if target.IsThisHost() && (a.Kubeconfig != "" || len(a.Contexts) > 0) {
		return UsageError("--kubeconfig and --context need --node, --selector or --all; without those the command is for this host")
	}
	return target.Validate()
}
