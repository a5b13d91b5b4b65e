package gate

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Identity is what the boot IDs say about the Node that the agent has been given.
type Identity int

// The identities.
const (
	// NodeUnknown has not been read, or does not exist.
	NodeUnknown Identity = iota
	// NodeForeign reports a boot that is not one of this host's.
	NodeForeign
	// NodeLagging has not yet caught up with this boot.
	NodeLagging
	// NodeOwn is this host's. Only then may anything start, or be written.
	NodeOwn
)

// Identify compares the Node's boot ID with those of this host.
func Identify(c model.Cluster, bootID string, earlierBoots []string) (Identity, rule.Verdict) {
	node := c.Self
	subject := rule.Node(node.Name)
	v := rule.Open()
	switch {
	case !c.SelfSynced:
		return NodeUnknown, rule.Verdict{}
	case node.UID == "":
		v.Wait(subject, ds.ReasonNodeNotFound, "the cluster has no Node of this name", "wait for the kubelet to register, or correct the key node")
		return NodeUnknown, v
	case node.BootID == bootID:
		return NodeOwn, v
	case slices.Contains(earlierBoots, node.BootID) && !node.Ready:
		// No kubelet has run since this host's earlier boot. Another reboot may be the cure.
		return NodeOwn, v
	case node.BootID == "" || slices.Contains(earlierBoots, node.BootID):
		return NodeLagging, kubeletNotReady(node)
	}
	v.Block(subject, ds.ReasonWrongNode, fmt.Sprintf("it reports the boot ID %s and this host has %s, so it may be another machine", node.BootID, bootID),
		"correct the key node and restart the agent; if the name is right, check this host's kubelet")
	return NodeForeign, v
}
