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
