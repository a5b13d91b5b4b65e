package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/zedkube/zedkube/internal/cli/access"
	"github.com/zedkube/zedkube/internal/cli/localnode"
	"github.com/zedkube/zedkube/internal/cluster/kube"
)

const confinement = "admission policy"

// checkConfinement says whether the admission policy keeps these credentials to this node.
func checkConfinement(ctx context.Context, s clients) []Check {
	user, err := s.user(ctx)
	if err != nil {
		return []Check{warn(confinement, "the API server does not say whose credentials these are: "+kube.Explain(err), "allow them to create selfsubjectreviews")}
	}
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

func (s clients) user(ctx context.Context) (authenticationv1.UserInfo, error) {
	client, err := authenticationclient.NewForConfigAndClient(s.connection.Config(), s.connection.HTTP())
	if err != nil {
		return authenticationv1.UserInfo{}, err
	}
	review, err := client.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return authenticationv1.UserInfo{}, err
	}
	return review.Status.UserInfo, nil
}

// policyIsInForce makes the dry run of a write that the role allows and the policy refuses. An agent may not read the policy itself.
func (s clients) policyIsInForce(ctx context.Context) (bool, error) {
	client, err := coordinationclient.NewForConfigAndClient(s.connection.Config(), s.connection.HTTP())
	if err != nil {
		return false, err
	}
	foreign := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "zedkube-doctor"}}
	_, err = client.Leases(s.cfg.Turns.Namespace).Create(ctx, foreign, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy 'zedkube'") {
		return true, nil
	}
	return false, err
}
