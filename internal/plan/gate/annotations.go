package gate

import (
	"cmp"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// holdAnnotations is closed while someone has put this node, or the site, on hold.
func holdAnnotations(f Facts) rule.Verdict {
	v := rule.Open()
	if why, held := f.Cluster.Self.Annotations[model.HoldAnnotation]; held {
		v.Block(rule.Node(f.Self()), ds.ReasonHeld, "the node is on hold: "+cmp.Or(why, noReason), "zedkube resume --node "+f.Self())
	}
	// zedkube pause puts the same hold on every Node, so that it outlasts any one of them.
	named := map[string]bool{}
	for _, node := range append([]model.Node{f.Cluster.Self}, f.Cluster.Peers...) {
		if why, held := node.Annotations[model.SiteHoldAnnotation]; held && !named[why] {
			named[why] = true
			v.Block(rule.Node(node.Name), ds.ReasonHeld, "the site is on hold: "+cmp.Or(why, noReason), "zedkube resume")
		}
	}
	return v
}

const noReason = "no reason given"
