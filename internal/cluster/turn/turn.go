// Package turn keeps the site's turns, halts and retirements on one Lease, with an annotation of each kind for each node.
// Beside it, each node has a Lease with a copy of its record.
package turn

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"maps"
	"slices"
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

// entries yields the annotations with that prefix, each with the name in its key. One that is damaged or not complete is nil.
func entries[E any](annotations map[string]string, prefix string, complete func(name string, entry E) bool) iter.Seq2[string, *E] {
	return func(yield func(string, *E) bool) {
		for annotation := range annotations {
			name, found := strings.CutPrefix(annotation, prefix)
			if !found {
				continue
			}
			entry, _ := kube.ReadMark(annotations, annotation, func(e E) bool { return complete(name, e) })
			if !yield(name, entry) {
				return
			}
		}
	}
}

// convert counts an entry that cannot be read as a turn, since its node may be down.
func convert(lease *coordinationv1.Lease) (model.Lease, bool) {
	turns := map[string]model.Turn{}
	complete := func(name string, t model.Turn) bool { return t.State != "" && keyName(t.Node) == name }
	for name, turn := range entries(lease.Annotations, keyPrefix, complete) {
		if turn == nil {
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

const haltPrefix = "halt.zedkube.io/"

// haltKey is the annotation that holds the node's halts, as a JSON list.
func haltKey(node string) string { return haltPrefix + keyName(node) }

// readHalts returns the halts by node. An annotation that cannot be read counts as
// one halt that names neither a version nor an order, since what it halts is unknown.
func readHalts(annotations map[string]string) (halts []model.Hold) {
	complete := func(name string, list []model.Hold) bool {
		return !slices.ContainsFunc(list, func(h model.Hold) bool { return keyName(h.Node) != name })
	}
	for name, list := range entries(annotations, haltPrefix, complete) {
		if list == nil {
			list = &[]model.Hold{{Node: name, Cause: "the Lease's annotation " + haltPrefix + name + " cannot be read"}}
		}
		halts = append(halts, *list...)
	}
	slices.SortStableFunc(halts, func(a, b model.Hold) int { return cmp.Compare(a.Node, b.Node) })
	return halts
}

func haltsPatch(node string, halts []model.Hold) map[string]*string {
	if len(halts) == 0 {
		return map[string]*string{haltKey(node): nil}
	}
	return kube.MarkPatch(haltKey(node), &halts)
}

// RemoveHalts removes those halts, and leaves the others and the turns alone. The API server
// refuses it if the Lease has changed since it was read.
func (l *Lease) RemoveHalts(ctx context.Context, read model.Lease, lifted []model.Hold) error {
	changes := map[string]*string{}
	for _, halt := range lifted {
		left := slices.DeleteFunc(slices.Clone(read.Halts), func(h model.Hold) bool { return h.Node != halt.Node || slices.Contains(lifted, h) })
		maps.Copy(changes, haltsPatch(halt.Node, left))
	}
	patch := kube.Patch[*leaseSpec]{Metadata: kube.PatchMeta{ResourceVersion: read.ResourceVersion, Annotations: changes}}
	_, err := l.client.Patch(ctx, leaseName, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{})
	return err
}

const retiredPrefix = "retired.zedkube.io/"

// retirement names a Node that has retired. Its JSON is a stored format.
type retirement struct {
	Node string `json:"node"`
	UID  string `json:"uid"`
}

func retiredKey(node string) string { return retiredPrefix + keyName(node) }

// readRetired leaves out an annotation that cannot be read, so that its node counts as missing once it is deleted.
func readRetired(annotations map[string]string) (retired map[string]string) {
	complete := func(name string, r retirement) bool { return r.UID != "" && keyName(r.Node) == name }
	for _, mark := range entries(annotations, retiredPrefix, complete) {
		if mark == nil {
			continue
		}
		if retired == nil {
			retired = map[string]string{}
		}
		retired[mark.Node] = mark.UID
	}
	return retired
}

func retiredPatch(node, uid string) map[string]*string {
	if uid == "" {
		return map[string]*string{retiredKey(node): nil}
	}
	return kube.MarkPatch(retiredKey(node), &retirement{Node: node, UID: uid})
}
