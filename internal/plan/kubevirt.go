package plan

import "encoding/json"

// KubeVirt is what KubeVirt's objects say.
type KubeVirt struct {
	Installed           bool
	PerNode, PerCluster int // limits on parallel migrations
	VMs                 []VM
	Machines            []Machine
	Migrations          []Migration
}

// VM is a VirtualMachineInstance that has not finished.
type VM struct {
	Ref
	UID        string
	Node       string // empty while it is being scheduled
	Running    bool
	Deleting   bool
	Strategy   string // evictionStrategy
	Policy     string // DrainPolicyAnnotation
	Migratable bool
	Unmovable  string // why it is not
	Evacuating bool
	Transfer   string // the UID of a migration that has started and not ended
	Claims     []Ref
	// Fits lists the other nodes that could ever take it. Only for VMs on this node.
	Fits       []string
	HasMachine bool
	// Manifest makes a VMI again that nothing owns.
	Manifest json.RawMessage
}

// The run strategies that rules tell apart.
const (
	RunAlways = "Always"
	RunHalted = "Halted"
)

// Machine is a VirtualMachine.
type Machine struct {
	Ref
	Version     string
	Policy      string // DrainPolicyAnnotation
	RunStrategy string
	UsesRunning bool // it says spec.running, and not spec.runStrategy
	Mark        *StopMark
}

func (m Machine) stoppedBy(node string) bool { return m.Mark != nil && m.Mark.Node == node }

// StopMark is left on a VirtualMachine, in the patch that halts it.
type StopMark struct {
	Node        string `json:"node"`
	RunStrategy string `json:"runStrategy"`
	// Elsewhere is set when it may start on another node as soon as it has stopped.
	Elsewhere bool `json:"elsewhere,omitempty"`
}

// Migration is a VirtualMachineInstanceMigration.
type Migration struct {
	Ref
	UID      string
	VM       string // the VMI's name
	Phase    string
	Deleting bool
	By       string // the node whose agent made it
}

func (m Migration) failed() bool    { return m.Phase == "Failed" }
func (m Migration) succeeded() bool { return m.Phase == "Succeeded" }
func (m Migration) pending() bool   { return m.Phase == "" || m.Phase == "Pending" }
func (m Migration) open() bool      { return !m.failed() && !m.succeeded() }
