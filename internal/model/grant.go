package model

// Grant is a set of rights that an agent has only where a site asks for it.
type Grant string

// The grants.
const (
	// GrantCopyVolumes serves LastCopyCopy.
	GrantCopyVolumes Grant = "copy-volumes"
	// GrantStopWorkloads serves LastCopyAllow. It reaches the workloads of other nodes.
	GrantStopWorkloads Grant = "stop-workloads"
	// GrantCreatePods lets the agent make a pod without a controller again.
	GrantCreatePods Grant = "create-pods"
)

// Grants lists them all.
func Grants() []Grant { return []Grant{GrantCopyVolumes, GrantStopWorkloads, GrantCreatePods} }

// Role is the name of its ClusterRole.
func (g Grant) Role() string { return "zedkube-" + string(g) }

// Cure says how an administrator gives it to an agent.
func (g Grant) Cure() string {
	name := string(g)
	return "give the agent the role " + g.Role() + ": add " + name + " to the chart's grants, or grant-" + name +
		".yaml to the kustomization, or run zedkube kubeconfig with --grant " + name
}

// Grant returns the one that a step with this verb needs, or "" if the agent's own role is enough.
func (v Verb) Grant() Grant {
	switch v {
	case VerbSetReplicas, VerbRemoveReplica:
		return GrantCopyVolumes
	case VerbReadScale, VerbScale:
		return GrantStopWorkloads
	case VerbCreatePod, VerbDryRunCreatePod:
		return GrantCreatePods
	}
	return ""
}
