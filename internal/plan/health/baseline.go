// Package health notes what works before a drain, and says whether that is back afterwards.
package health

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// maxVitals bounds the record. It is twice what a node with the most pods that a kubelet is usually allowed comes to.
const maxVitals = 1000

// Note returns the operation's baseline with what works now, and a verdict that is open once all of that is known.
// What an earlier operation still waits for stays in it. scaled are the workloads on peers that the drain stops.
func Note(a rule.Actor, storage []rule.Reading, scaled []model.Owner) (model.Baseline, rule.Verdict) {
	readings, known := read(a, "before", scaled)
	readings = slices.Concat(storage, readings)
	earlier := a.Op.Baseline
	if earlier.Wait == model.WaitWaived {
		earlier = model.Baseline{}
	}
	baseline := model.Baseline{NotedBy: a.Op.ID, NotedAt: cmp.Or(earlier.NotedAt, a.Clock.Now().Wall.UTC()), Vitals: slices.Clone(earlier.Vitals)}
	if earlier.Wait == model.WaitOverdue {
		for _, s := range shortfalls(earlier, readings) {
			if i := slices.IndexFunc(baseline.Vitals, func(vital model.Vital) bool { return vital.VitalKey == s.VitalKey }); i >= 0 {
				baseline.Vitals[i].WasAway = true
			}
		}
	}
	inherited := index(baseline.Vitals)
	for _, r := range readings {
		_, isInherited := inherited[r.VitalKey]
		wasBroken := r.Presumed && !r.Starting && !earlier.IsNoted() // or else the earlier operation may have broken it
		if (r.Dependent && r.Count > 0 || wasBroken) && !isInherited && len(baseline.Vitals) < maxVitals {
			baseline.Vitals = append(baseline.Vitals, r.Vital)
		}
	}
	return baseline, known
}

func index(vitals []model.Vital) map[model.VitalKey]model.Vital {
	byKey := make(map[model.VitalKey]model.Vital, len(vitals))
	for _, vital := range vitals {
		byKey[vital.VitalKey] = vital
	}
	return byKey
}

// shortfall is a reading that is below the baseline.
type shortfall struct {
	rule.Reading
	before model.Vital
	needed int
}

// shortfalls compares the readings with the baseline. If that was never noted, all that depends on the node is waited for.
func shortfalls(baseline model.Baseline, readings []rule.Reading) (short []shortfall) {
	noted := index(baseline.Vitals)
	for _, r := range readings {
		before, isNoted := noted[r.VitalKey]
		if !isNoted && (r.Presumed || r.Dependent && !baseline.IsNoted()) {
			before = model.Vital{Count: math.MaxInt, NeedsNode: r.NeedsNode, WasAway: !baseline.IsNoted()} // for all that is known
		}
		// Of a pair whose other member was starting, one was ready. That is not back while only the other one is.
		pinnedAway := max(0, before.Pinned-r.ReadyHere)
		if needed := min(max(before.Count, r.Count+pinnedAway), r.Wanted); r.Count < needed {
			r.Elsewhere = r.Elsewhere && pinnedAway == 0
			short = append(short, shortfall{r, before, needed})
		}
	}
	return short
}

// remakeTimeout is how long a kubelet or an operator gets to make a pod again, once all else is back and so it runs.
const remakeTimeout = time.Minute

type podsUnmade struct{ rule.Condition }

// unmade lists what has fewer pods than before, although their maker may have gone down with this node.
func unmade(baseline model.Baseline, readings []rule.Reading) (short []shortfall) {
	noted := index(baseline.Vitals)
	for _, r := range readings {
		before := noted[r.VitalKey]
		isOperators := model.Owner{Kind: r.Kind}.IsCustom()
		if r.MayBeRemade && (before.NeedsNode || isOperators) && r.Wanted < before.Count {
			short = append(short, shortfall{r, before, before.Count})
		}
	}
	return short
}

// withUnmade adds those of them that are not taken to be deleted. A static pod that is gone after an update has gone with the image.
func withUnmade(a rule.Actor, short []shortfall, readings []rule.Reading, v *rule.Verdict) []shortfall {
	missing := unmade(a.Op.Baseline, readings)
	if len(short) == 0 && len(missing) > 0 && !a.Clock.Lasted(podsUnmade{}, remakeTimeout) {
		v.Allow(remakeTimeout)
		return missing
	}
	isUpdated := a.Op.Kind == ds.Update && a.Op.Booted
	return append(short, slices.DeleteFunc(missing, func(s shortfall) bool { return !isUpdated || s.Kind != ds.KindPod })...)
}

// Away says what has not come back to a node that has been uncordoned. own has what this node's version can be the cause of.
func Away(a rule.Actor, storage []rule.Reading) (own, others rule.Verdict) {
	readings, own := read(a, "after", nil)
	others = rule.Open()
	short := shortfalls(a.Op.Baseline, slices.Concat(storage, readings))
	for _, s := range withUnmade(a, short, readings, &own) {
		switch {
		case s.awaitsUncordon() && a.Cluster.Self.Unschedulable: // an administrator's cordon keeps it away
		case s.Elsewhere || s.before.WasAway:
			others.Add(s.Lack(s.needed))
		default:
			own.Add(s.Lack(s.needed))
		}
	}
	isOut := func(peer model.Node) bool {
		return a.TurnOf(peer.Name).Held() && (peer.CordonedByAgent() || !peer.Ready)
	}
	if others.IsClosed() && slices.ContainsFunc(a.Cluster.Peers, isOut) { // it may come back with that peer
		others.Allow(a.Limits().Boot)
	}
	return own, others
}

// PeerIsDown reports whether the site lacks a node, for which the peers wait anyway.
func PeerIsDown(f rule.Facts) bool {
	return slices.ContainsFunc(f.Cluster.Peers, func(peer model.Node) bool { return !peer.Ready })
}

func (s shortfall) awaitsUncordon() bool { return s.before.NeedsNode && !s.UnderCordon }

// UnderCordon is open once all is back that can return before the uncordon.
//
// A DaemonSet's pod may need one that the cordon keeps away, or may have been away before this version.
// In those cases one pod that has become ready is enough: containers start, and the rest is judged later.
func UnderCordon(a rule.Actor, storage []rule.Reading) rule.Verdict {
	readings, v := read(a, "on trial", nil)
	short := shortfalls(a.Op.Baseline, slices.Concat(storage, readings))
	cordonMayBeCause := slices.ContainsFunc(short, shortfall.awaitsUncordon)
	containersStart := slices.ContainsFunc(a.Cluster.Pods, newEvidence(a.Facts).isReady)
	for _, s := range short {
		isExcused := s.before.WasAway
		if s.Kind == ds.KindPod || s.Kind == ds.KindDaemonSet {
			isExcused = (s.before.WasAway || cordonMayBeCause) && containersStart
		}
		if s.UnderCordon && !isExcused {
			v.Add(s.Lack(s.needed))
		}
	}
	return v
}

// PeersBack is closed while a peer holds the site, since something has not come back after its operation.
// It stops no rollback, and no request on a node that has such a hold itself: those may be the cure.
func PeersBack(f rule.Facts) rule.Verdict {
	v := rule.Open()
	if !f.Demand.Unanswered || f.Demand.RollsBack || f.Mode.StopsEverything() {
		return v
	}
	for _, hold := range f.Cluster.Lease.Halts {
		_, exists := f.Nodes[cmp.Or(hold.KeptFor, hold.Node)]
		switch {
		case !exists || hold.KeptFor == f.Self():
		case hold.KeptFor != "":
			v.Block(rule.Node(hold.KeptFor), ds.ReasonHalted, "it was not back when its agent last said so; "+hold.Node+" says: "+hold.Cause,
				"start the agent on "+hold.KeptFor+"; zedkube retry --all shows what else can be done, and asks")
		case !hold.UntilBack:
		case hold.Node == f.Self():
			return rule.Open()
		default:
			v.Block(rule.Node(hold.Node), ds.ReasonHalted, "it has not been back since "+phrase.Time(hold.At)+": "+hold.Cause,
				"mend that, and this node goes on by itself; zedkube retry --all shows what else can be done, and asks")
		}
	}
	return v
}
