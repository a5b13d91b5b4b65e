package typed

import (
	lh "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
)

// Longhorn is the client for Longhorn's objects.
type Longhorn struct{ Group }

// NewLonghorn does no I/O.
func NewLonghorn(server Server) (Longhorn, error) {
	group, err := NewCustomGroup(server, lh.SchemeGroupVersion, lh.AddToScheme)
	return Longhorn{group}, err
}

// BackingImages returns the client for that kind.
func (g Longhorn) BackingImages(namespace string) *Client[*lh.BackingImage, *lh.BackingImageList] {
	return NewClient[lh.BackingImage, lh.BackingImageList](g.Group, "backingimages", namespace)
}

// Backups returns the client for that kind.
func (g Longhorn) Backups(namespace string) *Client[*lh.Backup, *lh.BackupList] {
	return NewClient[lh.Backup, lh.BackupList](g.Group, "backups", namespace)
}

// Engines returns the client for that kind.
func (g Longhorn) Engines(namespace string) *Client[*lh.Engine, *lh.EngineList] {
	return NewClient[lh.Engine, lh.EngineList](g.Group, "engines", namespace)
}

// InstanceManagers returns the client for that kind.
func (g Longhorn) InstanceManagers(namespace string) *Client[*lh.InstanceManager, *lh.InstanceManagerList] {
	return NewClient[lh.InstanceManager, lh.InstanceManagerList](g.Group, "instancemanagers", namespace)
}

// Nodes returns the client for that kind.
func (g Longhorn) Nodes(namespace string) *Client[*lh.Node, *lh.NodeList] {
	return NewClient[lh.Node, lh.NodeList](g.Group, "nodes", namespace)
}

// Replicas returns the client for that kind.
func (g Longhorn) Replicas(namespace string) *Client[*lh.Replica, *lh.ReplicaList] {
	return NewClient[lh.Replica, lh.ReplicaList](g.Group, "replicas", namespace)
}

// Settings returns the client for that kind.
func (g Longhorn) Settings(namespace string) *Client[*lh.Setting, *lh.SettingList] {
	return NewClient[lh.Setting, lh.SettingList](g.Group, "settings", namespace)
}

// Volumes returns the client for that kind.
func (g Longhorn) Volumes(namespace string) *Client[*lh.Volume, *lh.VolumeList] {
	return NewClient[lh.Volume, lh.VolumeList](g.Group, "volumes", namespace)
}
