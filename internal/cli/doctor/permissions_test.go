package doctor

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// grantedBy lists what the roles of that name in a manifest grant.
func grantedBy(t *testing.T, path, name string) (granted []authv1.ResourceAttributes) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	for documents := yaml.NewYAMLToJSONDecoder(file); ; {
		var role rbacv1.Role // a ClusterRole reads as one without a namespace
		err := documents.Decode(&role)
		if errors.Is(err, io.EOF) {
			return granted
		}
		require.NoError(t, err)
		if role.Name != name {
			continue
		}
		for _, rule := range role.Rules {
			require.Len(t, rule.APIGroups, 1)
			for _, resource := range rule.Resources {
				p := authv1.ResourceAttributes{Namespace: role.Namespace, Group: rule.APIGroups[0], Name: strings.Join(rule.ResourceNames, ",")}
				p.Resource, p.Subresource, _ = strings.Cut(resource, "/")
				for _, p.Verb = range rule.Verbs {
					granted = append(granted, p)
				}
			}
		}
	}
}

func TestThePermissionsAreThoseOfTheRole(t *testing.T) {
	var checked []authv1.ResourceAttributes
	for _, p := range permissions("kube-system") {
		checked = append(checked, p.ResourceAttributes)
	}
	const manifest = "../../../conf/kubernetes/rbac.yaml"
	assert.ElementsMatch(t, grantedBy(t, manifest, "zedkube"), checked)
	for _, role := range optionalRoles() {
		checked = nil
		for _, p := range role.permissions() {
			checked = append(checked, p.ResourceAttributes)
		}
		assert.ElementsMatch(t, grantedBy(t, manifest, role.grant.Role()), checked)
	}
}

// zedkube plan reads what the agent reads.
func TestAViewerMayReadAllThatTheAgentLists(t *testing.T) {
	granted := grantedBy(t, "../../../conf/kubernetes/rbac-people.yaml", "zedkube-viewer")
	for _, p := range permissions("") {
		if p.Resource == "leases" {
			p.Name = "zedkube-turns" // a preview reads no copy of a record
		}
		if p.Verb == "list" || p.Verb == "watch" {
			assert.Contains(t, granted, p.ResourceAttributes)
		}
	}
}
