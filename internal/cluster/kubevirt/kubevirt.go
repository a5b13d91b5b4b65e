// Package kubevirt watches KubeVirt's objects, and carries out steps on them.
package kubevirt

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtclient "kubevirt.io/client-go/kubevirt/typed/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// KubeVirt's own defaults.
const (
	defaultPerNode    = 2
	defaultPerCluster = 5
)

// KubeVirt follows one cluster's KubeVirt, installed or not.
type KubeVirt struct {
	Settings   *cache.Store[settings]
	Instances  *cache.Store[instance]
	Machines   *cache.Store[model.VM]
	Migrations *cache.Store[model.Migration]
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
	optional := cache.Options{Optional: true}
	return &KubeVirt{client: client,
		Settings:   cache.New("kubevirts", client.KubeVirts(all), convertSettings, optional),
		Instances:  cache.New(instanceResource, instances, convertInstance, optional),
		Machines:   cache.New("virtualmachines", client.VirtualMachines(all), convertMachine, optional),
		Migrations: cache.New("virtualmachineinstancemigrations", client.VirtualMachineInstanceMigrations(all), convertMigration, optional),
	}, nil
}

// State joins the feeds, as seen from the node that has those pods.
func (k *KubeVirt) State(from cache.From, node string, pods []kube.Pod, nodes []kube.Node) model.KubeVirt {
	if k.Instances.State(from).Absent {
		return model.KubeVirt{}
	}
	var config settings
	if all := k.Settings.Items(from); len(all) > 0 {
		config = all[0]
	}
	launchers := map[string]kube.Pod{}
	for _, pod := range pods {
		if pod.Role == model.Launcher {
			launchers[pod.VMIUID] = pod
		}
	}
	instances := k.Instances.Items(from)
	state := model.KubeVirt{Installed: true, MigrationsPerNode: cmp.Or(config.perNode, defaultPerNode), MigrationsPerCluster: cmp.Or(config.perCluster, defaultPerCluster),
		VMs: k.Machines.Items(from), Migrations: k.Migrations.Items(from), VMIs: make([]model.VMI, 0, len(instances))}
	for _, i := range instances {
		vm := i.VMI
		vm.EvictionStrategy = cmp.Or(vm.EvictionStrategy, config.strategy)
		if launcher, launched := launchers[vm.UID]; launched {
			vm.FeasibleNodes = fitting(nodes, node, i.placement, nextLauncher(i, launcher, nodes, config))
		} else if vm.Node == node {
			vm.FeasibleNodes = fitting(nodes, node, i.placement, i.placement)
		}
		state.VMIs = append(state.VMIs, vm)
	}
	return state
}
