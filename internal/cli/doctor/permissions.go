package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	manifests "github.com/zedkube/zedkube/conf/kubernetes"
	"github.com/zedkube/zedkube/internal/cli/access"
	"github.com/zedkube/zedkube/internal/cli/localnode"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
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

const confinement = "admission policy"

// checkConfinement says whether the admission policy keeps these credentials to this node.
func checkConfinement(ctx context.Context, s clients) []Check {
	review, err := s.identity.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return []Check{warn(confinement, "the API server does not say whose credentials these are: "+kube.Explain(err), "allow them to create selfsubjectreviews")}
	}
	user := review.Status.UserInfo
	named, isAgent := access.NodeOf(user)
	if !isAgent {
		return []Check{pass(confinement, "it does not apply to "+user.Username+"; zedkube kubeconfig makes credentials that are kept to one node")}
	}
	node, nodeErr := localnode.Name(ctx, s.cfg, s.client)
	inForce, policyErr := s.policyIsInForce(ctx)
	if err := errors.Join(nodeErr, policyErr); err != nil {
		return []Check{warn(confinement, "it cannot be tried: "+kube.Explain(err), "check the permissions")}
	}

	problem := "the token names no node"
	if named != "" {
		problem = fmt.Sprintf("the token is that of %s, and this is %s", named, node)
	}
	newToken := "give this node the file from zedkube kubeconfig FILE --node " + node
	const missing = "it is not in force, so this token can shut down any node"
	const apply = "apply conf/kubernetes/policy.yaml or upgrade the chart, which needs Kubernetes 1.30"
	switch {
	case inForce && named == node:
		return []Check{pass(confinement, "it keeps this token to "+node)}
	case inForce:
		return []Check{fail(confinement, problem+", so the agent's writes are refused", newToken)}
	case named == node:
		return []Check{warn(confinement, missing, apply)}
	}
	return []Check{warn(confinement, missing+"; "+problem, "unless this is a pod, "+newToken+"; then "+apply)}
}

// policyIsInForce makes the dry run of a write that the role allows and the policy refuses. An agent may not read the policy itself.
func (s clients) policyIsInForce(ctx context.Context) (bool, error) {
	foreign := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "zedkube-doctor"}}
	_, err := s.leases.Leases(s.cfg.Turns.Namespace).Create(ctx, foreign, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if kube.IsRefusedByPolicy(err, "zedkube") {
		return true, nil
	}
	return false, err
}
