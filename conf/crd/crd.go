// Package crd embeds the CustomResourceDefinition that is generated from internal/cluster/order/v1alpha1.
package crd

import _ "embed" // for the manifest

//go:embed zedkube.io_nodeoperations.yaml
var manifest string

// NodeOperation returns the definition as YAML.
func NodeOperation() string { return manifest }
