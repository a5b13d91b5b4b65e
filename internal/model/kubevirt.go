package model

import "encoding/json"

// KubeVirt is what KubeVirt's objects say.
type KubeVirt struct {
	Installed            bool
	MigrationsPerNode    int // parallelOutboundMigrationsPerNode
	MigrationsPerCluster int // parallelMigrationsPerCluster
	VMIs                 []VMI
	VMs                  []VM
	Migrations           []Migration
}

// VMI is a VirtualMachineInstance that has not finished.
type VMI struct {
	Ref
	UID              string
	Node             string // empty while it is being scheduled
	Running          bool
	Deleting         bool
	EvictionStrategy string
	Policy           string // DrainPolicyAnnotation
	Migratable       bool
	WhyNotMigratable string
	Evacuating       bool   // KubeVirt has marked it for eviction
	MigrationUID     string // of a migration that has started and not ended
	Claims           []Ref
	// FeasibleNodes lists the other nodes that could ever take it. It is filled
	// in only for VMIs on this node.
	FeasibleNodes []string
	OwnedByVM     bool
	// Manifest creates the VMI again, if nothing owns it.
	Manifest json.RawMessage
}

// The run strategies that rules tell apart.
const (
	RunAlways = "Always"
	RunHalted = "Halted"
)

// VM is a VirtualMachine.
type VM struct {
	Ref
	ResourceVersion string
	Policy          string // DrainPolicyAnnotation
	RunStrategy     string
	UsesRunning     bool      // it says spec.running, and not spec.runStrategy
	Mark            *StopMark // nil if there is none, or if it is damaged
	MarkDamaged     bool      // it has a StopAnnotation that cannot be read
}

// StoppedBy reports whether that node's agent has halted the VM, and not yet finished starting it.
func (vm VM) StoppedBy(node string) bool { return vm.Mark != nil && vm.Mark.Node == node }

// StopMark is left on a VirtualMachine, in the patch that halts it. Its JSON is a stored format.
type StopMark struct {
	Node        string `json:"node"`
	RunStrategy string `json:"runStrategy"` // the one to go back to
	// Elsewhere is set when it may start on another node as soon as it has stopped.
	Elsewhere bool `json:"elsewhere,omitempty"`
}

// Migration is a VirtualMachineInstanceMigration.
type Migration struct {
	Ref
	UID         string
	VMIName     string
	Phase       string
	Deleting    bool
	DrainedNode string // MigrationAnnotation
}

// VMI names the VMI that it moves.
func (m Migration) VMI() Ref { return Ref{Namespace: m.Namespace, Name: m.VMIName} }

// Failed reports whether it has ended and left the VMI where it was.
func (m Migration) Failed() bool { return m.Phase == "Failed" }

// Succeeded reports whether it has moved the VMI.
func (m Migration) Succeeded() bool { return m.Phase == "Succeeded" }

// Pending reports whether it has no target pod yet.
func (m Migration) Pending() bool { return m.Phase == "" || m.Phase == "Pending" }

// InFlight reports whether it has not ended.
func (m Migration) InFlight() bool { return !m.Failed() && !m.Succeeded() }
