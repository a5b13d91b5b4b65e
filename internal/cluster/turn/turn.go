// Package turn keeps the site's turns on one Lease, an annotation for each node.
package turn

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	leaseName = "zedkube-turns"
	keyPrefix = "turn.zedkube.io/"
)

// Lease is the Lease of one site.
type Lease struct {
	Feed   *cache.Store[model.Lease]
	ref    model.Ref
	client coordination.LeaseInterface
}

// New does no I/O.
func New(c *kube.Connection, namespace string) (*Lease, error) {
	clients, err := coordination.NewForConfigAndClient(c.Protobuf(), c.HTTP())
	if err != nil {
		return nil, err
	}
	l := &Lease{ref: model.Ref{Namespace: namespace, Name: leaseName}, client: clients.Leases(namespace)}
	l.Feed = cache.New("the Lease "+l.ref.String(), l.client, convert, kube.Named(leaseName))
	return l, nil
}

// key is the node's annotation. A node's name may be longer than a key's.
func key(node string) string {
	if len(node) > validation.LabelValueMaxLength {
		sum := sha256.Sum256([]byte(node))
		node = node[:40] + "-" + hex.EncodeToString(sum[:8])
	}
	return keyPrefix + node
}

func convert(lease *coordinationv1.Lease) (model.Lease, bool) {
	ledger := model.Lease{Ref: kube.RefOf(lease), ResourceVersion: lease.ResourceVersion, Turns: map[string]model.Turn{}}
	for annotation := range lease.Annotations {
		name, ours := strings.CutPrefix(annotation, keyPrefix)
		if !ours {
			continue
		}
		turn := kube.ReadMark[model.Turn](lease.Annotations, annotation)
		if turn == nil || turn.State == "" || key(turn.Node) != annotation {
			turn = &model.Turn{Node: name, State: model.TurnUnknown}
		}
		ledger.Turns[turn.Node] = *turn
	}
	return ledger, true
}

// Ledger returns the turns. There are none while the Lease does not exist.
func (l *Lease) Ledger(from cache.From) model.Lease {
	if ledgers := l.Feed.Items(from); len(ledgers) > 0 {
		return ledgers[0]
	}
	return model.Lease{Ref: l.ref}
}

type leaseSpec struct {
	HolderIdentity *string `json:"holderIdentity"`
}

// Set writes one entry. The API server refuses it if the Lease is not at that
// version, or for an empty version if it exists.
func (l *Lease) Set(ctx context.Context, version string, s model.SetTurn) error {
	entry := kube.MarkPatch(key(s.Node), s.Turn)
	var holders *string // for kubectl get lease
	if len(s.Holders) > 0 {
		holders = new(strings.Join(s.Holders, ","))
	}
	if version != "" {
		patch := kube.Patch[*leaseSpec]{Metadata: kube.PatchMeta{ResourceVersion: version, Annotations: entry}, Spec: &leaseSpec{holders}}
		_, err := l.client.Patch(ctx, leaseName, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{})
		return err
	}
	if s.Turn == nil {
		return nil
	}
	_, err := l.client.Create(ctx, &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: holders},
		ObjectMeta: metav1.ObjectMeta{Name: leaseName, Annotations: map[string]string{key(s.Node): *entry[key(s.Node)]}}}, metav1.CreateOptions{})
	return err
}
