// Package rollout restarts the outdated pod of an OnDelete DaemonSet, such as a
// storage or device driver, under the same turn, cordon and gates as a reboot.
package rollout

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Requests asks for a drain for each driver whose pod on this node is outdated.
// asked says that an operator has ordered the rollouts that are not automatic.
// The verdict has only warnings.
func Requests(config model.Config, c model.Cluster, asked bool) (model.RequestList, rule.Verdict) {
	var list model.RequestList
	v := rule.Open()
	for _, r := range config.Rollouts {
		driver := c.Driver(r.Ref)
		if driver.Problem != "" {
			v.Warn(rule.About(ds.KindDaemonSet, r.Ref), ds.ReasonBadInput, driver.Problem, "correct the DaemonSet, or the key rollouts")
		}
		if driver.Outdated() && !skips(c.Self, r) && (r.Automatic || asked) {
			list.Requests = append(list.Requests, model.Request{
				Source: request.RolloutSource(r.Ref), ID: driver.Revision, Operation: ds.Rollout, Detail: "revision " + driver.Revision,
			})
		}
	}
	return list, v
}

func skips(node model.Node, r model.Rollout) bool {
	value, labelled := node.Labels[r.SkipLabel]
	return labelled && value != "false"
}

// Names lists the DaemonSets whose pods the operation restarts.
func Names(f gate.Facts) (names []string) {
	for _, r := range f.Config.Rollouts {
		if f.Demand.Rolls(r.Ref) || slices.Contains(f.Op.Drivers, r.Ref) {
			names = append(names, r.String())
		}
	}
	return names
}

// StateLabel is the value of the rollout's label on this node, or "" for none.
// halted is what AwaitDrivers has returned.
func StateLabel(f gate.Facts, r model.Rollout, halted []string) string {
	driver := f.Cluster.Driver(r.Ref)
	due := f.Demand.Rolls(r.Ref)
	switch {
	case driver.Problem != "" || !driver.Wanted:
		return ""
	case slices.Contains(halted, driver.Release()):
		return "failed"
	case slices.Contains(f.Op.Drivers, r.Ref):
		return "restarting"
	case due && (f.Op.State == model.Draining || f.Op.State == model.Preparing):
		return "draining"
	case due:
		return "waiting"
	case driver.Outdated() && skips(f.Cluster.Self, r):
		return "skipped"
	case driver.Outdated():
		return "outdated"
	}
	return "current"
}
