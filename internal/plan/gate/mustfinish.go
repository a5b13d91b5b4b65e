package gate

import (
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// mustFinish is closed while a pod runs here that the configuration says must not be interrupted.
func mustFinish(f Facts) verdict.Verdict {
	v := verdict.Open()
	for _, pod := range f.Cluster.Pods {
		for _, selector := range f.Config.MustFinish {
			if selector.Matches(pod.Labels) {
				v.Block(verdict.About(ds.KindPod, pod.Ref), ds.ReasonPodMustFinish, "it matches "+selector.String(), "let it finish, or delete it")
				break
			}
		}
	}
	return v
}
