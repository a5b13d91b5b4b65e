package plan

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// rolloutRequests asks for a drain for each driver whose pod on this node is outdated.
// asked says that an operator has ordered the rollouts that are not automatic.
// The verdict has only warnings.
func rolloutRequests(config model.Config, c model.Cluster, asked bool) (model.RequestList, rule.Verdict) {
	var list model.RequestList
	v := rule.Open()
	for _, r := range config.Rollouts {
		driver := c.Driver(r.Ref)
		if driver.Problem != "" {
			v.Warn(rule.About(ds.KindDaemonSet, r.Ref), ds.ReasonBadInput, driver.Problem, "correct the DaemonSet, or the key rollouts")
		}
		if driver.Outdated() && !workload.SkipsRollout(c.Self, r) && (r.Automatic || asked) {
			list.Requests = append(list.Requests, model.Request{
				Source: request.RolloutSource(r.Ref), ID: driver.Revision, Operation: ds.Rollout, Detail: "revision " + driver.Revision,
			})
		}
	}
	return list, v
}
