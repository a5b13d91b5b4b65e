package model

import "time"

// ContainerRun is one run of a pod's first container. A pod outlasts a boot, with
// its old status until the kubelet has looked at it again, but a run does not.
type ContainerRun struct {
	ID        string // empty while it does not run
	StartedAt time.Time
}

// SeenRun is a run of one of Longhorn's pods, and the boot in which the agent has first seen it. Its JSON is a stored format.
type SeenRun struct {
	ID     string `json:"id"`
	BootID string `json:"bootID"`
	// Manager is set for longhorn-manager, and not for an instance manager.
	Manager bool `json:"manager,omitempty"`
}

// IsLonghornManager reports whether the pod is that of Longhorn's DaemonSet longhorn-manager.
func (p Pod) IsLonghornManager() bool {
	return p.Role == Resident && p.Labels["app"] == "longhorn-manager"
}

// RunsLonghorn reports whether the pod belongs in Longhorn.OwnPods.
func (p Pod) RunsLonghorn() bool { return p.Role == InstanceManager || p.IsLonghornManager() }
