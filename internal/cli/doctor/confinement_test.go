package doctor

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/zedkube/zedkube/internal/cluster/kube"
)

func asUser(userInfo string) string {
	return `{"kind": "SelfSubjectReview", "apiVersion": "authentication.k8s.io/v1", "status": {"userInfo": ` + userInfo + `}}`
}

// admitLease answers the dry run that tries the policy.
func (i *install) admitLease(w http.ResponseWriter) {
	if i.withoutPolicy {
		_, _ = io.WriteString(w, `{"kind": "Lease", "apiVersion": "coordination.k8s.io/v1"}`)
		return
	}
	w.WriteHeader(http.StatusForbidden)
	_, _ = io.WriteString(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 403, "reason": "Forbidden", "message": "ValidatingAdmissionPolicy 'zedkube' denied request"}`)
}

func TestATokenMustNameThisNodeAndMeetThePolicy(t *testing.T) {
	const (
		service = `{"username": "system:serviceaccount:kube-system:zedkube-node-n1"}`
		pod     = `{"username": "system:serviceaccount:other:zedkube", "extra": {"authentication.kubernetes.io/node-name": ["n1"]}}`
		shared  = `{"username": "system:serviceaccount:kube-system:zedkube"}`
		peer    = `{"username": "system:serviceaccount:kube-system:zedkube-node-n2"}`
	)
	for _, c := range []struct {
		user   string
		policy bool
		want   string
	}{
		{service, true, ""},
		{pod, true, ""},
		{`{"username": "admin"}`, false, ""},
		{pod, false, "^warn admission policy: it is not in force.*policy.yaml.*1.30"},
		{shared, false, "^warn admission policy: it is not in force.*names no node.*--node n1; then apply"},
		{shared, true, "^fail admission policy: the token names no node.*--node n1"},
		{peer, true, "^fail admission policy: the token is that of n2, and this is n1.*--node n1"},
	} {
		i := healthy()
		i.answers["selfsubjectreviews"] = asUser(c.user)
		i.withoutPolicy = !c.policy
		found := i.findings(t)
		if c.want == "" {
			assert.Empty(t, found, c.user)
			continue
		}
		require.Len(t, found, 1, c.user)
		assert.Regexp(t, c.want, found[0])
	}
}

func TestAnOptionalRoleIsMissedOnlyWhereItIsAskedFor(t *testing.T) {
	var optional []authv1.ResourceAttributes
	for _, role := range optionalRoles() {
		optional = append(optional, grantedBy(t, "rbac.yaml", role.grant.Role())...)
	}
	i := healthy()
	i.denied = func(asked authv1.ResourceAttributes) bool { return slices.Contains(optional, asked) }
	assert.Empty(t, i.findings(t))

	i.files["zedkube.yaml"] = strings.Replace(i.files["zedkube.yaml"], "storage: {", "storage: {lastCopy: copy, ", 1)
	i.answers["persistentvolumeclaims"] = `{"kind": "PersistentVolumeClaimList", "apiVersion": "v1",
		"items": [{"metadata": {"namespace": "apps", "name": "db", "annotations": {"zedkube.io/last-copy": " Allow"}}}]}`
	found := i.findings(t)
	require.Len(t, found, 2)
	assert.Regexp(t, "^warn role zedkube-copy-volumes: .*storage.lastCopy asks for copy.*--grant copy-volumes", found[0])
	assert.Regexp(t, "^warn role zedkube-stop-workloads: .*the claim apps/db asks for allow.*--grant stop-workloads", found[1])
}

func TestNoOtherRefusalIsTakenForThePolicy(t *testing.T) {
	for _, why := range []string{"no role", "ValidatingAdmissionPolicy 'zedkube-users' denied request"} {
		refusal := apierrors.NewForbidden(schema.GroupResource{Resource: "leases"}, "zedkube-doctor", errors.New(why))
		assert.False(t, kube.IsRefusedByPolicy(refusal, "zedkube"), why)
	}
}
