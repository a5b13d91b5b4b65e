// Package kubernetes gives the binary the manifest of the agent's role.
package kubernetes

import _ "embed"

// RBAC is rbac.yaml.
//
//go:embed rbac.yaml
var RBAC string
