package gate

import (
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// mustFinish is closed while a pod runs here that the configuration says must not be interrupted.
func mustFinish(f Facts) rule.Verdict {
	v := rule.Open()
	for _, pod := range f.Cluster.Pods {
		for _, selector := range f.Config.MustFinish {
			if selector.Matches(pod.Labels) {
				v.Block(rule.About(ds.KindPod, pod.Ref), ds.ReasonPodMustFinish, "it matches "+selector.String(), "let it finish, or delete it")
				break
			}
		}
	}
	return v
}
