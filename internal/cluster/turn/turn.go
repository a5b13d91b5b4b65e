// Package turn keeps the site's turns, halts and retirements on one Lease, with an annotation of each kind for each node.
// Beside it, each node has a Lease with a copy of its record.
package turn

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	leaseName = "zedkube-turns"
	keyPrefix = "turn.zedkube.io/"
)

// Lease holds the store and the client for the Lease of one site.
type Lease struct {
	Store  *cache.Store[model.Lease]
	ref    model.Ref
	client coordinationclient.LeaseInterface
}

// New does no I/O.
func New(c *kube.Connection, namespace string) (*Lease, error) {
	clients, err := coordinationclient.NewForConfigAndClient(c.Config(), c.HTTP())
	if err != nil {
		return nil, err
	}
	leases := clients.Leases(namespace)
	l := &Lease{ref: model.Ref{Namespace: namespace, Name: leaseName}, client: leases}
	l.Store = cache.New("the Lease "+l.ref.String(), leases, convert, kube.Named(leaseName))
	return l, nil
}

// key is the annotation that holds the node's turn.
func key(node string) string { return keyPrefix + keyName(node) }

// keyName shortens a name that is too long for an annotation's key, and tells it apart by a hash.
func keyName(node string) string {
	if len(node) > validation.LabelValueMaxLength {
		sum := sha256.Sum256([]byte(node))
		node = node[:40] + "-" + hex.EncodeToString(sum[:8])
	}
	return node
}

// convert counts an entry that cannot be read as a turn, since its node may be down.
func convert(lease *coordinationv1.Lease) (model.Lease, bool) {
	turns := map[string]model.Turn{}
	for annotation := range lease.Annotations {
		name, isEntry := strings.CutPrefix(annotation, keyPrefix)
		if !isEntry {
			continue
		}
		turn, damaged := kube.ReadMark(lease.Annotations, annotation, func(t model.Turn) bool {
			return t.State != "" && key(t.Node) == annotation
		})
		if damaged {
			turn = &model.Turn{Node: name, State: model.TurnUnknown}
		}
		turns[turn.Node] = *turn
	}
	return model.Lease{
		Ref: kube.RefOf(lease), UID: string(lease.UID), ResourceVersion: lease.ResourceVersion,
		Turns: turns, Halts: readHalts(lease.Annotations), Retired: readRetired(lease.Annotations),
	}, true
}

// State returns the Lease. It has no turns and no version while it does not exist.
func (l *Lease) State(snapshot cache.Snapshot) model.Lease {
	if leases := l.Store.Items(snapshot); len(leases) > 0 {
		return leases[0]
	}
	return model.Lease{Ref: l.ref}
}

type leaseSpec struct {
	HolderIdentity *string `json:"holderIdentity"`
}

// Set writes one node's turn, and its halts and retirement if they are given. The API server refuses it
// if the Lease is not at that version, or for an empty version if it exists.
func (l *Lease) Set(ctx context.Context, version string, s model.SetTurn) error {
	changes := kube.MarkPatch(key(s.Node), s.Turn)
	if s.Halts != nil {
		maps.Copy(changes, haltsPatch(s.Node, *s.Halts))
	}
	if s.Retired != nil {
		maps.Copy(changes, retiredPatch(s.Node, *s.Retired))
	}
	var holders *string // shown by kubectl get lease
	if len(s.Holders) > 0 {
		holders = new(strings.Join(s.Holders, ","))
	}
	if version != "" {
		patch := kube.Patch[*leaseSpec]{
			Metadata: kube.PatchMeta{ResourceVersion: version, Annotations: changes},
			Spec:     &leaseSpec{HolderIdentity: holders},
		}
		_, err := l.client.Patch(ctx, leaseName, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{})
		return err
	}
	annotations := map[string]string{}
	for annotation, value := range changes {
		if value != nil {
			annotations[annotation] = *value
		}
	}
	if len(annotations) == 0 {
		return nil
	}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: leaseName, Annotations: annotations},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: holders},
	}
	_, err := l.client.Create(ctx, lease, metav1.CreateOptions{})
	return err
}
