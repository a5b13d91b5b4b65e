package gate

import (
	"cmp"
	"fmt"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// holdAnnotations is closed while someone has put this node, or the site, on hold.
func holdAnnotations(f Facts) verdict.Verdict {
	v := heldBy(f.Cluster.Self, model.HoldAnnotation, "the node")
	v.Add(heldBy(f.Cluster.Self, model.SiteHoldAnnotation, "the site"))
	for _, peer := range f.Cluster.Peers {
		v.Add(heldBy(peer, model.SiteHoldAnnotation, "the site"))
	}
	return v
}

func heldBy(node model.Node, annotation, what string) verdict.Verdict {
	v := verdict.Open()
	if why, held := node.Annotations[annotation]; held {
		v.Block(verdict.Node(node.Name), ds.ReasonHeld, what+" is on hold: "+cmp.Or(why, "no reason given"),
			fmt.Sprintf("kubectl annotate node %s %s-", node.Name, annotation))
	}
	return v
}
