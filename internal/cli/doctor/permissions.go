package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/internal/cluster/kube"
)

const parallelReviews = 8

// permission is one verb on one resource.
type permission struct {
	authv1.ResourceAttributes
	// lost says what the agent does without it. It is empty if the agent cannot do without.
	lost string
}

// rule is a set of permissions. Its resources and verbs are separated by spaces.
type rule struct{ group, resources, verbs, lost string }

func (r rule) expand(namespace, name string) (all []permission) {
	for resource := range strings.FieldsSeq(r.resources) {
		attributes := authv1.ResourceAttributes{Group: r.group, Namespace: namespace, Name: name}
		attributes.Resource, attributes.Subresource, _ = strings.Cut(resource, "/")
		for verb := range strings.FieldsSeq(r.verbs) {
			attributes.Verb = verb
			all = append(all, permission{attributes, r.lost})
		}
	}
	return all
}

// permissions lists what conf/kubernetes/rbac.yaml grants to every agent.
func permissions(leaseNamespace string) (all []permission) {
	const required = ""
	clusterWide := []rule{
		{"", "nodes", "get list watch patch", required},
		{"", "pods", "list watch delete", required},
		{"", "pods/eviction", "create", required},
		{"", "persistentvolumeclaims persistentvolumes", "list watch", required},
		{"", "events", "create patch", required},
		{"policy", "poddisruptionbudgets", "list watch", required},
		{"apps", "daemonsets controllerrevisions", "list watch", required},
		{"kubevirt.io", "kubevirts", "list watch", required},
		{"kubevirt.io", "virtualmachines", "list watch patch", required},
		{"kubevirt.io", "virtualmachineinstances virtualmachineinstancemigrations", "list watch create delete", required},
		{"longhorn.io", "backingimages engines instancemanagers nodes replicas settings volumes", "list watch", required},

		{"zedkube.io", "nodeoperations", "list watch", "the agent takes no orders from NodeOperations"},
		{"zedkube.io", "nodeoperations/status", "update", "the agent cannot take up a NodeOperation or report its result"},
		{"storage.k8s.io", "volumeattachments", "list watch", "a drain does not wait for the volumes of other CSI drivers to detach"},
		{"subresources.kubevirt.io", "virtualmachineinstances/evacuate virtualmachineinstances/evacuate/cancel", "update",
			"a VM with evictionStrategy External stays marked for evacuation after a drain has backed out"},
		{"longhorn.io", "backups", "list watch", "a drain does not wait for a running Longhorn backup"},
		{"longhorn.io", "nodes", "patch", "zedkube retire cannot have Longhorn move the node's replicas"},
	}
	for _, r := range clusterWide {
		all = append(all, r.expand("", "")...)
	}
	return slices.Concat(all,
		rule{"apiextensions.k8s.io", "customresourcedefinitions", "watch", "the agent polls for the NodeOperation CRD while that is missing"}.
			expand("", "nodeoperations.zedkube.io"),
		rule{"coordination.k8s.io", "leases", "list watch create patch", required}.expand(leaseNamespace, ""))
}

func checkPermissions(ctx context.Context, s clients) (checks []Check) {
	const name = "permissions"
	const fix = "apply conf/kubernetes/rbac.yaml, with its Role in turns.namespace, and bind both roles to these credentials"
	wanted := permissions(s.cfg.Turns.Namespace)
	denied, err := s.denied(ctx, wanted)
	if err != nil {
		return []Check{fail(name, "they cannot be checked: "+kube.Explain(err), "use credentials that the API server accepts")}
	}
	if len(denied) == 0 {
		return []Check{pass(name, fmt.Sprintf("all %d are granted", len(wanted)))}
	}
	// Each finding has the verbs that are denied on one resource, with the same consequence.
	type finding struct{ resource, lost string }
	var findings []finding
	verbs := map[finding][]string{}
	for _, p := range denied {
		f := finding{describeResource(p.ResourceAttributes), p.lost}
		if verbs[f] == nil {
			findings = append(findings, f)
		}
		verbs[f] = append(verbs[f], p.Verb)
	}
	for _, f := range findings {
		message := fmt.Sprintf("may not %s %s", strings.Join(verbs[f], ", "), f.resource)
		if f.lost == "" {
			checks = append(checks, fail(name, message, fix))
		} else {
			checks = append(checks, warn(name, message+", so "+f.lost, fix))
		}
	}
	return checks
}

// denied asks the API server which of the permissions these credentials lack.
func (s clients) denied(ctx context.Context, wanted []permission) (denied []permission, err error) {
	allowed := make([]bool, len(wanted))
	var reviews errgroup.Group
	reviews.SetLimit(parallelReviews)
	for i, p := range wanted {
		reviews.Go(func() error {
			question := &authv1.SelfSubjectAccessReview{Spec: authv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &p.ResourceAttributes}}
			review, err := s.auth.SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
			allowed[i] = err == nil && review.Status.Allowed
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return nil, err
	}
	for i, p := range wanted {
		if !allowed[i] {
			denied = append(denied, p)
		}
	}
	return denied, nil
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
