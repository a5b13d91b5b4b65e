package order

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A backup brings a NodeOperation back with a new UID and no status, and the ledger recognises only what this node has had. So each agent
// notes every NodeOperation of the site, and tells its peers in its report. That outlasts the agent, and is read with the Nodes before any drain.

// keyOf is the same for a NodeOperation through all its restores. It is a stored format.
func keyOf(order model.Order) string {
	r := order.Request
	nodes := strings.Join(order.Nodes, ",")
	if order.Selector != nil {
		nodes = order.Selector.String()
	}
	hash := rule.Hash(order.Name, nodes, string(r.Kind), r.Version, r.Image.SHA256, r.Detail, strings.Join(r.Overrides.Names(), ","))
	return strconv.FormatUint(hash>>24, 36)
}

// Learn returns Known with the NodeOperations that stand, and with those that the peers have seen end.
func (o Orders) Learn() []model.KnownOrder {
	known := slices.Clone(o.Known)
	note := func(key string, created int64, hasEnded bool) *model.KnownOrder {
		i := indexOfKey(known, key)
		if i < 0 {
			i, known = len(known), append(known, model.KnownOrder{Key: key, Created: created})
		}
		k := &known[i]
		if hasEnded && (!k.Ended || created < k.Created) {
			k.Created, k.Ended = created, true
		}
		return k
	}
	nodes, areRead := o.nodes()
	stands := map[string]bool{}
	for _, order := range o.Cluster.Orders {
		if order.IsPlan || order.Problem != "" || len(order.Status.Entries) == 0 && !o.isForThisNode(order) { // it has asked nothing of anyone so far
			continue
		}
		k := note(keyOf(order), order.Created.Unix(), order.Status.State.Ended())
		stands[k.Key] = true
		k.EndedHere = k.EndedHere || o.entry(order).State.Ended()
		if areRead {
			k.ComparedAs = order.UID
		}
	}
	for _, node := range nodes {
		for key, created := range node.Reported().EndedOrders {
			note(key, created, true)
		}
	}
	slices.SortFunc(known, func(a, b model.KnownOrder) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Key, b.Key))
	})
	return withoutOldest(known, stands)
}

// withoutOldest keeps the last ones, which a report tells of. It also keeps any that stands, since that would be noted again at once, with the date of its restore.
func withoutOldest(known []model.KnownOrder, stands map[string]bool) (kept []model.KnownOrder) {
	for i, k := range known {
		if i >= len(known)-model.ReportedOrders || stands[k.Key] {
			kept = append(kept, k)
		}
	}
	return kept
}

func indexOfKey(known []model.KnownOrder, key string) int {
	return slices.IndexFunc(known, func(k model.KnownOrder) bool { return k.Key == key })
}

func (o Orders) known(order model.Order) (k model.KnownOrder, found bool) {
	if i := indexOfKey(o.Known, keyOf(order)); i >= 0 {
		return o.Known[i], true
	}
	return k, false
}

const missed = "the site has had the same order before, without this node; give it a new name to repeat it"

// wasMissed reports whether the Order has come back after it has gone by without this node.
func (o Orders) wasMissed(order model.Order, r model.Request) bool {
	k, found := o.known(order)
	isFirst := k.Created == order.Created.Unix()
	switch {
	case !found, k.EndedHere && (isFirst || r.Retry.Asked > 0): // this node goes on although it knows
		return false
	case k.Ended: // the peers may be quicker than this node's watch to see the early success of its shutdown
		return !isFirst || r.State == model.RequestPending || r.State == model.RequestWaiting
	case r.Kind.Traits().Operation != ds.Shutdown: // one that was deleted before its end may be ordered again, as on the nodes that have seen it
		return false
	case o.Ledger.Last(func(e model.Request) bool { return e.Source == r.Source && e.ID != r.ID }) != nil: // as under an earlier release
		return false
	}
	// A site that has shut down has nobody left to give up on a node, and so to end the Order.
	nodes, _ := o.nodes()
	return slices.ContainsFunc(nodes, func(node model.Node) bool {
		created, isKnown := node.Reported().OpenOrders[k.Key]
		return isKnown && created < k.Created
	})
}

// awaitsReports is for an update, which writes a slot before its drain reads the Nodes.
func (o Orders) awaitsReports(order model.Order) bool {
	r := o.requestOf(order)
	if r == nil || r.Kind != model.KindUpdate || r.State != model.RequestPending {
		return false
	}
	k, found := o.known(order)
	return found && k.ComparedAs != order.UID
}

// nodes returns all of the site's, if they have been read.
func (o Orders) nodes() (nodes []model.Node, known bool) {
	if o.Cluster.PeersSynced {
		return append([]model.Node{o.Cluster.Self}, o.Cluster.Peers...), true
	}
	nodes, known = o.Members[labels.Everything().String()]
	return nodes, known
}
