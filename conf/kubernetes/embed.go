// Package kubernetes gives the binary the manifests of the agent's roles and of its admission policy.
package kubernetes

import _ "embed"

// RBAC is rbac.yaml.
//
//go:embed rbac.yaml
var RBAC string

// Policy is policy.yaml.
//
//go:embed policy.yaml
var Policy string
