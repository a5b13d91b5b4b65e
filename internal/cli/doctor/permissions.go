package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	manifests "github.com/zedkube/zedkube/conf/kubernetes"
	"github.com/zedkube/zedkube/internal/cli/access"
	"github.com/zedkube/zedkube/internal/cluster/kube"
)

const parallelReviews = 8

func checkPermissions(ctx context.Context, s clients) (checks []Check) {
	const name = "permissions"
	const fix = "apply conf/kubernetes/rbac.yaml, with its Role in turns.namespace, and bind both roles to these credentials"
	total, denied, err := s.denied(ctx, "zedkube")
	if err != nil {
		return []Check{fail(name, "they cannot be checked: "+kube.Explain(err), "use credentials that the API server accepts")}
	}
	if len(denied) == 0 {
		return []Check{pass(name, fmt.Sprintf("all %d are granted", total))}
	}
	verbs := map[string][]string{} // by resource
	for _, p := range denied {
		resource := describeResource(p)
		verbs[resource] = append(verbs[resource], p.Verb)
	}
	for _, resource := range slices.Sorted(maps.Keys(verbs)) {
		checks = append(checks, fail(name, fmt.Sprintf("may not %s %s", strings.Join(verbs[resource], ", "), resource), fix))
	}
	return checks
}

// denied asks the API server which of the permissions of that role in rbac.yaml these credentials lack.
func (s clients) denied(ctx context.Context, role string) (total int, denied []authv1.ResourceAttributes, err error) {
	wanted, err := access.Permissions(manifests.RBAC, role, s.cfg.Turns.Namespace)
	if err != nil {
		return 0, nil, err
	}
	allowed := make([]bool, len(wanted))
	var reviews errgroup.Group
	reviews.SetLimit(parallelReviews)
	for i, p := range wanted {
		reviews.Go(func() error {
			question := &authv1.SelfSubjectAccessReview{Spec: authv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &p}}
			review, err := s.auth.SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
			allowed[i] = err == nil && review.Status.Allowed
			return err
		})
	}
	err = reviews.Wait()
	for i, p := range wanted {
		if !allowed[i] {
			denied = append(denied, p)
		}
	}
	return len(wanted), denied, err
}

// describeResource spells a resource as kubectl auth can-i does.
func describeResource(p authv1.ResourceAttributes) string {
	text := strings.TrimSuffix(p.Resource+"."+p.Group, ".")
	if p.Subresource != "" {
		text += "/" + p.Subresource
	}
	if p.Namespace != "" {
		text += " in " + p.Namespace
	}
	return text
}
