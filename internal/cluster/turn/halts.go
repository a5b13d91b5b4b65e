package turn

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

const haltPrefix = "halt.zedkube.io/"

// haltKey is the annotation that holds the node's halts, as a JSON list.
func haltKey(node string) string { return haltPrefix + keyName(node) }

// readHalts returns the halts by node. An annotation that cannot be read counts as
// one halt that names neither a version nor an order, since what it halts is unknown.
func readHalts(annotations map[string]string) (halts []model.Halt) {
	for annotation := range annotations {
		name, isHalt := strings.CutPrefix(annotation, haltPrefix)
		if !isHalt {
			continue
		}
		list, damaged := kube.ReadMark(annotations, annotation, func(list []model.Halt) bool {
			return !slices.ContainsFunc(list, func(h model.Halt) bool { return haltKey(h.Node) != annotation })
		})
		if damaged {
			list = &[]model.Halt{{Node: name, Message: "the Lease's annotation " + annotation + " cannot be read"}}
		}
		halts = append(halts, *list...)
	}
	slices.SortStableFunc(halts, func(a, b model.Halt) int { return cmp.Compare(a.Node, b.Node) })
	return halts
}

func haltsPatch(node string, halts []model.Halt) map[string]*string {
	if len(halts) == 0 {
		return map[string]*string{haltKey(node): nil}
	}
	return kube.MarkPatch(haltKey(node), &halts)
}

// RemoveHalts removes those halts, and leaves the others and the turns alone. The API server
// refuses it if the Lease has changed since it was read.
func (l *Lease) RemoveHalts(ctx context.Context, read model.Lease, lifted []model.Halt) error {
	changes := map[string]*string{}
	for _, halt := range lifted {
		left := slices.DeleteFunc(slices.Clone(read.Halts), func(h model.Halt) bool { return h.Node != halt.Node || slices.Contains(lifted, h) })
		maps.Copy(changes, haltsPatch(halt.Node, left))
	}
	patch := kube.Patch[*leaseSpec]{Metadata: kube.PatchMeta{ResourceVersion: read.ResourceVersion, Annotations: changes}}
	_, err := l.client.Patch(ctx, leaseName, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{})
	return err
}
