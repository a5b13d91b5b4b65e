// Package kubevirt watches KubeVirt's objects, and carries out steps on them.
package kubevirt

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtclient "kubevirt.io/client-go/kubevirt/typed/core/v1"

	"github.com/zedkube/zedkube/internal/feed"
	"github.com/zedkube/zedkube/internal/kube"
	"github.com/zedkube/zedkube/internal/plan"
)

// KubeVirt's own defaults.
const (
	defaultPerNode    = 2
	defaultPerCluster = 5
)

// KubeVirt follows one cluster's KubeVirt, installed or not.
type KubeVirt struct {
	Settings   *feed.Store[settings]
	Instances  *feed.Store[instance]
	Machines   *feed.Store[plan.Machine]
	Migrations *feed.Store[plan.Migration]
	client     virtclient.KubevirtV1Interface
}

// New does no I/O.
func New(c *kube.Connection) (*KubeVirt, error) {
	client, err := virtclient.NewForConfigAndClient(c.Config(), c.HTTP())
	if err != nil {
		return nil, err
	}
	instances, err := newInstanceClient(c)
	if err != nil {
		return nil, err
	}
	const all = metav1.NamespaceAll
	optional := feed.Options{Optional: true}
	return &KubeVirt{client: client,
		Settings:   feed.New("kubevirts", client.KubeVirts(all), convertSettings, optional),
		Instances:  feed.New(instanceResource, instances, convertInstance, optional),
		Machines:   feed.New("virtualmachines", client.VirtualMachines(all), convertMachine, optional),
		Migrations: feed.New("virtualmachineinstancemigrations", client.VirtualMachineInstanceMigrations(all), convertMigration, optional),
	}, nil
}

// State joins the feeds, as seen from the node that has those pods.
func (k *KubeVirt) State(from feed.From, node string, pods []kube.Pod, nodes []kube.Node) plan.KubeVirt {
	if k.Instances.State(from).Absent {
		return plan.KubeVirt{}
	}
	var config settings
	if all := k.Settings.Items(from); len(all) > 0 {
		config = all[0]
	}
	launchers := map[string]kube.Pod{}
	for _, pod := range pods {
		if pod.Role == plan.Launcher {
			launchers[pod.VM] = pod
		}
	}
	instances := k.Instances.Items(from)
	state := plan.KubeVirt{Installed: true, PerNode: cmp.Or(config.perNode, defaultPerNode), PerCluster: cmp.Or(config.perCluster, defaultPerCluster),
		Machines: k.Machines.Items(from), Migrations: k.Migrations.Items(from), VMs: make([]plan.VM, 0, len(instances))}
	for _, i := range instances {
		vm := i.VM
		vm.Strategy = cmp.Or(vm.Strategy, config.strategy)
		if launcher, launched := launchers[vm.UID]; launched {
			vm.Fits = fitting(nodes, node, i.placement, nextLauncher(i, launcher, nodes, config))
		} else if vm.Node == node {
			vm.Fits = fitting(nodes, node, i.placement, i.placement)
		}
		state.VMs = append(state.VMs, vm)
	}
	return state
}
