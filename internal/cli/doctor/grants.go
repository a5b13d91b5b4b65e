package doctor

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// optionalRole is one of the roles that conf/kubernetes/rbac.yaml binds to nobody.
type optionalRole struct {
	grant    model.Grant
	lastCopy model.LastCopy // the setting that needs it, if one does
	use      string
}

func optionalRoles() []optionalRole {
	return []optionalRole{
		{model.GrantCopyVolumes, model.LastCopyCopy, "lastCopy: copy"},
		{model.GrantStopWorkloads, model.LastCopyAllow, "lastCopy: allow and --accept-redundancy-loss"},
		{model.GrantCreatePods, "", "making a pod without a controller again"},
	}
}

// checkGrants says which optional roles these credentials have, and warns of one that is asked for and missing.
func checkGrants(ctx context.Context, s clients) (checks []Check) {
	askers := s.lastCopyAskers(ctx)
	for _, role := range optionalRoles() {
		name := "role " + role.grant.Role()
		_, denied, err := s.denied(ctx, role.grant.Role())
		asker, isAsked := askers[role.lastCopy]
		switch {
		case err != nil:
			return []Check{fail(name, "it cannot be checked: "+kube.Explain(err), "use credentials that the API server accepts")}
		case len(denied) == 0:
			checks = append(checks, pass(name, "it is granted, for "+role.use))
		case isAsked:
			checks = append(checks, warn(name, "it is not granted, and "+asker+" asks for "+string(role.lastCopy)+", so a drain that needs it blocks", role.grant.Cure()))
		default:
			checks = append(checks, pass(name, "it is not granted, and only needed for "+role.use))
		}
	}
	return checks
}

// lastCopyAskers names, for each setting of lastCopy that is in use, one place that has it.
// Other checks report a list that cannot be read.
func (s clients) lastCopyAskers(ctx context.Context) map[model.LastCopy]string {
	askers := map[model.LastCopy]string{}
	note := func(kind string, object metav1.ObjectMeta) {
		if setting := strings.ToLower(strings.TrimSpace(object.Annotations[model.LastCopyAnnotation])); setting != "" {
			askers[model.LastCopy(setting)] = "the " + kind + " " + object.Namespace + "/" + object.Name
		}
	}
	if volumes, err := s.longhorn.Volumes(metav1.NamespaceAll).List(ctx, metav1.ListOptions{}); err == nil {
		for _, volume := range slices.Backward(volumes.Items) {
			note("volume", volume.ObjectMeta)
		}
	}
	if claims, err := s.core.PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{}); err == nil {
		for _, claim := range slices.Backward(claims.Items) {
			note("claim", claim.ObjectMeta)
		}
	}
	askers[model.LastCopy(s.cfg.Storage.LastCopy)] = "storage.lastCopy"
	return askers
}
