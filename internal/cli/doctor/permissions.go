package doctor

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	authv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/internal/cluster/kube"
)

const parallelReviews = 8

// permissions lists what conf/kubernetes/rbac.yaml grants.
func permissions(leaseNamespace string) (all []authv1.ResourceAttributes) {
	// Resources and verbs are separated by spaces.
	add := func(attributes authv1.ResourceAttributes, resources, verbs string) {
		for resource := range strings.FieldsSeq(resources) {
			attributes.Resource, attributes.Subresource, _ = strings.Cut(resource, "/")
			for verb := range strings.FieldsSeq(verbs) {
				attributes.Verb = verb
				all = append(all, attributes)
			}
		}
	}
	rules := []struct{ group, resources, verbs string }{
		{"", "nodes", "get list watch patch"},
		{"", "pods", "list watch delete"},
		{"", "pods/eviction", "create"},
		{"", "persistentvolumeclaims", "list watch"},
		{"", "events", "create patch"},
		{"policy", "poddisruptionbudgets", "list watch"},
		{"apps", "daemonsets controllerrevisions", "list watch"},
		{"apps", "replicasets", "get"},
		{"apps", "deployments/scale statefulsets/scale", "get update"},
		{"kubevirt.io", "kubevirts", "list watch"},
		{"kubevirt.io", "virtualmachines", "list watch patch"},
		{"kubevirt.io", "virtualmachineinstances virtualmachineinstancemigrations", "list watch create delete"},
		{"longhorn.io", "engines instancemanagers nodes settings", "list watch"},
		{"longhorn.io", "volumes", "list watch patch"},
		{"longhorn.io", "replicas", "list watch delete"},
	}
	for _, rule := range rules {
		add(authv1.ResourceAttributes{Group: rule.group}, rule.resources, rule.verbs)
	}
	lease := authv1.ResourceAttributes{Group: "coordination.k8s.io", Namespace: leaseNamespace}
	add(lease, "leases", "create")
	lease.Name = "zedkube-turns"
	add(lease, "leases", "list watch patch")
	return all
}

func checkPermissions(ctx context.Context, s clients) (checks []Check) {
	const name = "permissions"
	wanted := permissions(s.cfg.Turns.Namespace)
	allowed := make([]bool, len(wanted))
	var reviews errgroup.Group
	reviews.SetLimit(parallelReviews)
	for i := range wanted {
		reviews.Go(func() error {
			review, err := s.auth.SelfSubjectAccessReviews().Create(ctx,
				&authv1.SelfSubjectAccessReview{Spec: authv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &wanted[i]}}, metav1.CreateOptions{})
			allowed[i] = err == nil && review.Status.Allowed
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return []Check{fail(name, "they cannot be checked: "+kube.Explain(err), "use credentials that the API server accepts")}
	}
	var resources []string
	denied := map[string][]string{} // the verbs, by resource
	for i, p := range wanted {
		if allowed[i] {
			continue
		}
		resource := describeResource(p)
		if denied[resource] == nil {
			resources = append(resources, resource)
		}
		denied[resource] = append(denied[resource], p.Verb)
	}
	for _, resource := range resources {
		checks = append(checks, fail(name, fmt.Sprintf("may not %s %s", strings.Join(denied[resource], ", "), resource),
			"apply conf/kubernetes/rbac.yaml, with its Role in turns.namespace, and bind both roles to these credentials"))
	}
	if len(checks) == 0 {
		return []Check{pass(name, fmt.Sprintf("all %d are granted", len(wanted)))}
	}
	return checks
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
