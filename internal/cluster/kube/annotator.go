package kube

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/zedkube/zedkube/internal/model"
)

// Annotator reads and writes one annotation of Nodes. It also tells the API
// server's time, which is the one clock that a node and a laptop have in common.
type Annotator struct {
	key        string
	nodes      coreclient.NodeInterface
	connection *Connection
}

// AnnotatedNode is a Node with the value of the Annotator's key, which may be empty.
type AnnotatedNode struct {
	model.Node
	Value string
}

// NewAnnotator does no I/O.
func NewAnnotator(c *Connection, key string) (*Annotator, error) {
	core, err := coreclient.NewForConfigAndClient(c.Config(), c.HTTP())
	if err != nil {
		return nil, err
	}
	return &Annotator{key: key, nodes: core.Nodes(), connection: c}, nil
}

// List returns every Node, by name.
func (a *Annotator) List(ctx context.Context) ([]AnnotatedNode, error) {
	list, err := a.nodes.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var nodes []AnnotatedNode
	for i := range list.Items {
		node, _ := convertPeer(&list.Items[i])
		nodes = append(nodes, AnnotatedNode{Node: node.Node, Value: list.Items[i].Annotations[a.key]})
	}
	return nodes, nil
}

// Set annotates that very Node, and not a successor of the same name.
func (a *Annotator) Set(ctx context.Context, name, uid, value string) error {
	var patch struct {
		Metadata struct {
			UID         string            `json:"uid"`
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID = uid
	patch.Metadata.Annotations = map[string]string{a.key: value}
	data, _ := json.Marshal(patch) // strings always encode
	_, err := a.nodes.Patch(ctx, name, types.MergePatchType, data, metav1.PatchOptions{})
	return err
}

// Now returns the API server's time. Before its first answer it returns this host's time, and false.
func (a *Annotator) Now() (now time.Time, known bool) {
	if now := a.connection.ServerTime(); !now.IsZero() {
		return now, true
	}
	return time.Now(), false
}
