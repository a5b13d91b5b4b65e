package typed

import (
	virtv1 "kubevirt.io/api/core/v1"
)

// KubeVirt is the client for KubeVirt's objects.
type KubeVirt struct{ Group }

// NewKubeVirt does no I/O.
func NewKubeVirt(server Server) (KubeVirt, error) {
	group, err := NewCustomGroup(server, virtv1.SchemeGroupVersion, virtv1.AddToScheme)
	return KubeVirt{group}, err
}

// KubeVirts returns the client for that kind.
func (g KubeVirt) KubeVirts(namespace string) *Client[*virtv1.KubeVirt, *virtv1.KubeVirtList] {
	return NewClient[virtv1.KubeVirt, virtv1.KubeVirtList](g.Group, "kubevirts", namespace)
}

// VirtualMachines returns the client for that kind.
func (g KubeVirt) VirtualMachines(namespace string) *Client[*virtv1.VirtualMachine, *virtv1.VirtualMachineList] {
	return NewClient[virtv1.VirtualMachine, virtv1.VirtualMachineList](g.Group, "virtualmachines", namespace)
}

// VirtualMachineInstances returns the client for that kind.
func (g KubeVirt) VirtualMachineInstances(namespace string) *Client[*virtv1.VirtualMachineInstance, *virtv1.VirtualMachineInstanceList] {
	return NewClient[virtv1.VirtualMachineInstance, virtv1.VirtualMachineInstanceList](g.Group, "virtualmachineinstances", namespace)
}

// VirtualMachineInstanceMigrations returns the client for that kind.
func (g KubeVirt) VirtualMachineInstanceMigrations(namespace string) *Client[*virtv1.VirtualMachineInstanceMigration, *virtv1.VirtualMachineInstanceMigrationList] {
	return NewClient[virtv1.VirtualMachineInstanceMigration, virtv1.VirtualMachineInstanceMigrationList](g.Group, "virtualmachineinstancemigrations", namespace)
}
