package cluster

import (
	"slices"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// stores are all that a model.Cluster is made from. The Client has those of KubeVirt, the storage and the Lease.
type stores struct {
	*Client
	ownNode     *cache.Store[kube.Node] // may hold other Nodes too
	nodes       *cache.Store[kube.Node]
	pods        *cache.Store[kube.Pod]
	budgets     *cache.Store[model.Budget]
	claims      *cache.Store[kube.Claim]
	volumes     *cache.Store[kube.Volume]
	attachments *cache.Store[kube.Attachment]
	targets     *cache.Store[kube.UnscheduledTarget]
	upgradeJobs *cache.Store[model.ToolWork]
	kured       *cache.Store[[]model.ToolWork] // nil unless it is configured
	drivers     []*kube.Driver
	// owners are in none of the lists of resources, since little waits for them.
	owners kube.Owners
}

// newStores keeps the pods of that node, or of all nodes if the name is empty.
func (c *Client) newStores(node string) *stores {
	nodes := c.kube.Nodes()
	s := &stores{
		Client: c, ownNode: nodes, nodes: nodes, pods: c.kube.Pods(node), budgets: c.kube.Budgets(), claims: c.kube.Claims(),
		volumes: c.kube.Volumes(), attachments: c.kube.Attachments(), targets: c.kube.UnscheduledTargets(), upgradeJobs: c.kube.UpgradeJobs(),
		owners: c.kube.Owners(),
	}
	if kured := c.cfg.Turns.Kured; kured.DaemonSet != "" {
		s.kured = c.kube.Kured(model.Ref{Namespace: kured.Namespace, Name: kured.DaemonSet}, kured.Annotation)
	}
	return s
}

// selfResources are those that Cluster.SelfSynced covers. They are watched at all
// times, which is cheap: on an idle site only this node's heartbeat changes them.
func (s *stores) selfResources() []cache.Resource {
	resources := []cache.Resource{s.ownNode}
	for _, driver := range s.drivers {
		resources = append(resources, driver.Resources()...)
	}
	resources = append(resources, s.lease.Store)
	if s.kured != nil {
		resources = append(resources, s.kured)
	}
	return resources
}

// gateResources decide, together with selfResources, whether the node may go down.
func (s *stores) gateResources() []cache.Resource {
	lh := s.longhorn
	return []cache.Resource{s.nodes, s.pods, s.kubevirt.VMIs, lh.Volumes, lh.Replicas, lh.Engines, lh.Nodes, lh.InstanceManagers, lh.Upgrades, s.upgradeJobs, s.ceph, s.portworx}
}

// operationResources are watched only during an operation.
func (s *stores) operationResources() []cache.Resource {
	kv, lh := s.kubevirt, s.longhorn
	return append(s.gateResources(), s.budgets, s.claims, s.volumes, s.attachments, s.targets, kv.Settings, kv.VMs, kv.Migrations, lh.Settings, lh.Backups, lh.BackingImages)
}

// allResources lists each resource once.
func (s *stores) allResources() []cache.Resource {
	resources := s.selfResources()
	for _, resource := range s.operationResources() {
		if !slices.Contains(resources, resource) {
			resources = append(resources, resource)
		}
	}
	return resources
}

// selfState fills in only the fields that SelfSynced covers.
func (s *stores) selfState(snapshot cache.Snapshot, node string) model.Cluster {
	self := findNode(s.ownNode.Items(snapshot), node)
	c := model.Cluster{
		Unsynced:       unsynced(snapshot, s.selfResources()),
		APIUnreachable: kube.IsUnreachable(snapshot.State(s.ownNode).Err),
		Self:           self.Node,
		Lease:          s.lease.State(snapshot),
	}
	c.SelfSynced = len(c.Unsynced) == 0
	for _, driver := range s.drivers {
		c.Drivers = append(c.Drivers, driver.State(snapshot, self))
	}
	return c
}

// fullState adds the peers and the node's health as soon as they are synced, and the rest once every resource is.
func (s *stores) fullState(snapshot cache.Snapshot, node string) model.Cluster {
	c := s.selfState(snapshot, node)
	nodes := s.nodes.Items(snapshot)
	c.PeersSynced = snapshot.State(s.nodes).Synced
	if c.PeersSynced {
		for _, n := range nodes {
			if n.Name != node {
				c.Peers = append(c.Peers, n.Node)
			}
		}
	}

	kv, lh := s.kubevirt, s.longhorn
	ofKubeVirt := []cache.Resource{kv.VMIs, kv.VMs, kv.Migrations}
	ofLonghorn := []cache.Resource{lh.Volumes, lh.Replicas, lh.Engines, lh.Nodes, lh.InstanceManagers, lh.Settings}
	c.NodeHealthSynced = isKnown(snapshot, ofKubeVirt, kv.VMIs) && isKnown(snapshot, ofLonghorn, lh.Nodes, lh.InstanceManagers) && snapshot.State(s.pods).Synced
	if c.NodeHealthSynced {
		c.KubeVirt.Installed = kv.IsInstalled(snapshot)
		c.Longhorn.Nodes = lh.NodeStates(snapshot)
		c.Longhorn.OwnPods = s.longhornPodsOn(snapshot, node)
	}

	c.Unsynced = slices.Concat(unsynced(snapshot, s.allResources()), partlyInstalled(snapshot, ofKubeVirt), partlyInstalled(snapshot, ofLonghorn))
	c.AllSynced = len(c.Unsynced) == 0
	if !c.AllSynced {
		return c
	}

	c.Tools = slices.Concat(s.upgradeJobs.Items(snapshot), lh.Upgrades.Items(snapshot))
	if s.kured != nil {
		c.Tools = append(c.Tools, slices.Concat(s.kured.Items(snapshot)...)...)
	}
	claims := s.claims.Items(snapshot)
	volumes := kube.VolumesOf(findNode(nodes, node), nodes, s.volumes.Items(snapshot), claims)
	c.LocalVolumes = volumes.Local
	c.CSIDrivers = kube.CSIDriversOf(s.volumes.Items(snapshot))
	var pods []kube.Pod
	for _, pod := range s.pods.Items(snapshot) {
		if pod.Node == node {
			pod.Pinned = !pod.FitsAnotherNode(nodes, volumes)
			pod.HasExclusiveClaim = pod.ReplicaSet != "" && pod.ExcludesSuccessor(claims)
			if pod.MindsNeighbours() {
				pod.FeasibleNodes = pod.PeersThatFit(nodes, volumes)
			}
			pods = append(pods, pod)
			c.Pods = append(c.Pods, pod.Pod)
		}
	}
	c.Budgets = s.budgets.Items(snapshot)
	c.Attachments = s.attachmentsOf(snapshot, node)
	c.KubeVirt = kv.State(snapshot, node, pods, nodes, s.targets.Items(snapshot))
	for i, vmi := range c.KubeVirt.VMIs {
		if volumes.Restrict(vmi.Claims) {
			lacksVolume := func(name string) bool { return !volumes.Admit(findNode(nodes, name), vmi.Claims) }
			c.KubeVirt.VMIs[i].FeasibleNodes = slices.DeleteFunc(vmi.FeasibleNodes, lacksVolume)
		}
	}
	c.Ceph, c.Portworx = s.ceph.Items(snapshot), s.portworx.Items(snapshot)
	c.Longhorn = lh.State(snapshot, claims)
	c.Longhorn.OwnPods = s.longhornPodsOn(snapshot, node)
	return c
}

func (s *stores) ownersOf(snapshot cache.Snapshot, node string) model.Owners {
	if failed := unsynced(snapshot, s.owners.Resources()); len(failed) > 0 {
		return model.Owners{Err: failed[0].Err}
	}
	return model.Owners{Synced: true, States: s.owners.States(snapshot, findNode(s.ownNode.Items(snapshot), node))}
}

// attachmentsOf lists what is attached to the node, each volume with its claim.
func (s *stores) attachmentsOf(snapshot cache.Snapshot, node string) (attachments []model.Attachment) {
	claims := s.claims.Items(snapshot)
	for _, attachment := range s.attachments.Items(snapshot) {
		if attachment.Node != node {
			continue
		}
		if i := slices.IndexFunc(claims, func(c kube.Claim) bool { return c.Volume == attachment.Volume }); i >= 0 {
			attachment.Claim = claims[i].Ref
		}
		attachments = append(attachments, attachment.Attachment)
	}
	return attachments
}

func (s *stores) longhornPodsOn(snapshot cache.Snapshot, node string) (pods []model.Pod) {
	for _, pod := range s.pods.Items(snapshot) {
		if pod.Node == node && pod.RunsLonghorn() {
			pods = append(pods, pod.Pod)
		}
	}
	return pods
}

// findNode returns a Node with only its name if there is no such Node.
func findNode(nodes []kube.Node, name string) kube.Node {
	for _, node := range nodes {
		if node.Name == name {
			return node
		}
	}
	return kube.Node{Node: model.Node{Name: name}}
}

// unsynced lists those of the resources whose objects the snapshot does not know.
func unsynced(snapshot cache.Snapshot, resources []cache.Resource) (list []model.Unsynced) {
	for _, resource := range resources {
		switch state := snapshot.State(resource); {
		case state.Err != nil:
			list = append(list, model.Unsynced{Resource: resource.Name(), Err: kube.Explain(state.Err)})
		case !state.Synced:
			list = append(list, model.Unsynced{Resource: resource.Name()})
		}
	}
	return list
}

// partlyInstalled lists the missing resources of a system that has some of its CRDs,
// as during its installation. What is missing must not read as empty.
func partlyInstalled(snapshot cache.Snapshot, resources []cache.Resource) (missing []model.Unsynced) {
	anyInstalled := false
	for _, resource := range resources {
		switch state := snapshot.State(resource); {
		case state.NotInstalled:
			missing = append(missing, model.Unsynced{Resource: resource.Name(), Err: "the API does not serve it, although it serves the kinds that belong with it"})
		case state.Synced:
			anyInstalled = true
		}
	}
	if !anyInstalled {
		return nil
	}
	return missing
}

// isKnown reports whether the needed resources of a system can be relied on before the rest of it has been read.
// One that the API does not serve counts as empty only once the whole system has proved absent.
func isKnown(snapshot cache.Snapshot, system []cache.Resource, needed ...cache.Resource) bool {
	if slices.ContainsFunc(needed, func(r cache.Resource) bool { return snapshot.State(r).NotInstalled }) {
		needed = system
	}
	return len(unsynced(snapshot, needed)) == 0 && len(partlyInstalled(snapshot, system)) == 0
}
