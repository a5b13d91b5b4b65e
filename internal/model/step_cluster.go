package model

import (
	"encoding/json"
	"time"
)

// Migrate creates a migration.
type Migrate struct {
	Ref
	VMIName  string
	Hostname string // of the preferred target; empty leaves it to the scheduler
	// Patience is how long its target pod may stay unschedulable, and keep a slot from other VMIs.
	Patience time.Duration
}

// Key names the VMI and not the migration, so that a VMI has one creation under way at most.
func (a Migrate) Key() StepKey {
	return StepKey{Verb: VerbMigrate, Ref: Ref{Namespace: a.Namespace, Name: a.VMIName}}
}

// DeleteMigration deletes a migration, which aborts it.
type DeleteMigration struct{ Ref }

// Key implements Action.
func (a DeleteMigration) Key() StepKey { return StepKey{Verb: VerbDeleteMigration, Ref: a.Ref} }

// SetRunStrategy patches a VirtualMachine, if it is still at the step's Version.
type SetRunStrategy struct {
	Ref
	RunStrategy string
	UsesRunning bool
	Mark        *StopMark // nil removes it
	// Hostname, unless it is nil, is put into the VM's node selector. An empty one is taken out.
	Hostname *string
}

// Key implements Action.
func (a SetRunStrategy) Key() StepKey { return StepKey{Verb: VerbSetRunStrategy, Ref: a.Ref} }

// DeleteVMI stops a VMI that has no VirtualMachine.
type DeleteVMI struct {
	Ref
	UID string
}

// Key implements Action.
func (a DeleteVMI) Key() StepKey { return StepKey{Verb: VerbDeleteVMI, Ref: a.Ref} }

// CreateVMI makes a deleted VMI again.
type CreateVMI struct {
	Ref
	Manifest json.RawMessage
	Hostname string // added to its node selector, unless it is empty
}

// Key implements Action.
func (a CreateVMI) Key() StepKey { return StepKey{Verb: VerbCreateVMI, Ref: a.Ref} }

// DryRunCreateVMI asks admission, in a dry run, whether it would take the VMI again.
type DryRunCreateVMI struct {
	Ref
	Manifest json.RawMessage
}

// Key implements Action.
func (a DryRunCreateVMI) Key() StepKey { return StepKey{Verb: VerbDryRunCreateVMI, Ref: a.Ref} }

// CancelEvacuation clears the mark that an eviction from this node has left on a VMI.
type CancelEvacuation struct{ Ref }

// Key implements Action.
func (a CancelEvacuation) Key() StepKey { return StepKey{Verb: VerbCancelEvacuation, Ref: a.Ref} }

// SetReplicas patches a Volume. A NumberOfReplicas of 0 and an empty OfflineRebuilding change nothing.
type SetReplicas struct {
	Ref
	Attached          bool
	NumberOfReplicas  int
	OfflineRebuilding string
	Mark              *CopyMark // nil removes it
}

// Key implements Action.
func (a SetReplicas) Key() StepKey { return StepKey{Verb: VerbSetReplicas, Ref: a.Ref} }

// RemoveReplica deletes a replica that the agent has added.
type RemoveReplica struct {
	Volume  Ref
	Replica string
}

// Key implements Action.
func (a RemoveReplica) Key() StepKey {
	return StepKey{Verb: VerbRemoveReplica, Ref: Ref{Name: a.Replica}}
}

// EvictStorage asks Longhorn to move every replica off a node, or takes that back.
type EvictStorage struct {
	Ref
	Evict           bool
	AllowScheduling bool // Longhorn refuses it together with Evict
}

// Key implements Action.
func (a EvictStorage) Key() StepKey { return StepKey{Verb: VerbEvictStorage, Ref: a.Ref} }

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
