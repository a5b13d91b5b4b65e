package doctor

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authv1 "k8s.io/api/authorization/v1"

	"github.com/zedkube/zedkube/internal/cli/access"
)

// grantedBy lists what the roles of that name in a manifest grant.
func grantedBy(t *testing.T, file, role string) []authv1.ResourceAttributes {
	manifest, err := os.ReadFile("../../../conf/kubernetes/" + file)
	require.NoError(t, err)
	granted, err := access.Permissions(string(manifest), role, "")
	require.NoError(t, err)
	require.NotEmpty(t, granted)
	return granted
}

func TestEachPermissionIsAskedForAsTheAgentUsesIt(t *testing.T) {
	for want, lacking := range map[string]authv1.ResourceAttributes{
		"patch leases.coordination.k8s.io in turns;": {Verb: "patch", Group: "coordination.k8s.io", Resource: "leases", Namespace: "turns"},
		"create pods/eviction;":                      {Verb: "create", Resource: "pods", Subresource: "eviction"},
		"watch customresourcedefinitions": {
			Verb: "watch", Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions", Name: "nodeoperations.zedkube.io",
		},
	} {
		i := healthy()
		i.files["zedkube.yaml"] += "turns: {namespace: turns}"
		i.answers["nodes"] = items(node("n1", "b1"))
		i.denied = func(asked authv1.ResourceAttributes) bool { return asked == lacking }
		if found := i.findings(t); assert.Len(t, found, 1, want) {
			assert.Contains(t, found[0], "fail permissions: may not "+want)
		}
	}
}

// zedkube plan reads what the agent reads.
func TestAViewerMayReadAllThatTheAgentLists(t *testing.T) {
	granted := grantedBy(t, "rbac-people.yaml", "zedkube-viewer")
	for _, p := range grantedBy(t, "rbac.yaml", "zedkube") {
		if p.Resource == "leases" {
			p.Name = "zedkube-turns" // a preview reads no copy of a record
		}
		if p.Verb == "list" || p.Verb == "watch" {
			assert.Contains(t, granted, p)
		}
	}
}
