package gate

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// rolloutLimits is closed while a DaemonSet that this node is to roll can take no further node.
func rolloutLimits(f Facts) rule.Verdict {
	v := rule.Open()
	for _, rollout := range f.Config.Rollouts {
		if f.Demand.Rolls(rollout.Ref) {
			v.Add(rolloutLimit(f, rollout))
		}
	}
	return v
}

// rolloutFull reports whether one of the named DaemonSets can take no further node.
func rolloutFull(f Facts, names []string) bool {
	return slices.ContainsFunc(f.Config.Rollouts, func(rollout model.Rollout) bool {
		return slices.Contains(names, rollout.String()) && !rolloutLimit(f, rollout).IsOpen()
	})
}

func rolloutLimit(f Facts, rollout model.Rollout) rule.Verdict {
	v := rule.Open()
	subject := rule.About(ds.KindDaemonSet, rollout.Ref)
	release := f.Cluster.Driver(rollout.Ref).Release()
	var rolling []string
	for _, peer := range f.Cluster.Peers {
		turn := f.TurnOf(peer.Name)
		if slices.Contains(turn.Halted, release) {
			v.Wait(subject, ds.ReasonRolloutHalted, "its new pod does not become ready on "+peer.Name, "correct the DaemonSet, or roll it back")
			return v
		}
		if turn.Held() && slices.Contains(turn.Rollouts, rollout.String()) {
			rolling = append(rolling, peer.Name)
		}
	}
	if rollout.MaxParallel > 0 && len(rolling) >= rollout.MaxParallel {
		v.Wait(subject, ds.ReasonRolloutLimit, "it is being restarted on "+f.NodeNames(rolling...), "wait, or raise its maxParallel")
	}
	return v
}
