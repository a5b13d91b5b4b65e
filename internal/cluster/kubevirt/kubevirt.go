// Package kubevirt watches KubeVirt's objects, and carries out steps on them.
package kubevirt

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
	virtclient "kubevirt.io/client-go/kubevirt/typed/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// KubeVirt's default limits on parallel migrations.
const (
	defaultMigrationsPerNode    = 2
	defaultMigrationsPerCluster = 5
)

// KubeVirt holds the stores and the client for one cluster's KubeVirt, installed or not.
type KubeVirt struct {
	Settings   *cache.Store[settings]
	VMIs       *cache.Store[vmi]
	VMs        *cache.Store[model.VM]
	Migrations *cache.Store[model.Migration]
	client     *virtclient.KubevirtV1Client
}

// New does no I/O.
func New(c *kube.Connection) (*KubeVirt, error) {
	client, err := virtclient.NewForConfigAndClient(c.Config(), c.HTTP())
	if err != nil {
		return nil, err
	}
	vmiClient, err := kube.NewCustomClient(c, virtv1.VirtualMachineInstanceGroupVersionKind, vmiResource,
		func() *vmiObject { return &vmiObject{} }, func() *vmiList { return &vmiList{} })
	if err != nil {
		return nil, err
	}
	const all = metav1.NamespaceAll
	optional := cache.Options{Optional: true}
	return &KubeVirt{
		Settings:   cache.New("kubevirts", client.KubeVirts(all), convertSettings, optional),
		VMIs:       cache.New(vmiResource, vmiClient, convertVMI, optional),
		VMs:        cache.New("virtualmachines", client.VirtualMachines(all), convertVM, optional),
		Migrations: cache.New("virtualmachineinstancemigrations", client.VirtualMachineInstanceMigrations(all), convertMigration, optional),
		client:     client,
	}, nil
}

// IsInstalled needs only the VMIs to be synced.
func (k *KubeVirt) IsInstalled(snapshot cache.Snapshot) bool {
	return !snapshot.State(k.VMIs).NotInstalled
}

// State joins KubeVirt's objects, as seen from the node that runs those pods.
func (k *KubeVirt) State(snapshot cache.Snapshot, node string, pods []kube.Pod, nodes []kube.Node, targets []kube.UnscheduledTarget) model.KubeVirt {
	if !k.IsInstalled(snapshot) {
		return model.KubeVirt{}
	}
	var config settings
	if all := k.Settings.Items(snapshot); len(all) > 0 {
		config = all[0]
	}
	launchers := map[string]kube.Pod{}
	for _, pod := range pods {
		if pod.Role == model.Launcher {
			launchers[pod.VMIUID] = pod
		}
	}
	vmis := k.VMIs.Items(snapshot)
	state := model.KubeVirt{
		Installed:            true,
		MigrationsPerNode:    cmp.Or(config.migrationsPerNode, defaultMigrationsPerNode),
		MigrationsPerCluster: cmp.Or(config.migrationsPerCluster, defaultMigrationsPerCluster),
		VMIs:                 make([]model.VMI, 0, len(vmis)),
		VMs:                  k.VMs.Items(snapshot),
		Migrations:           withSchedulerReasons(k.Migrations.Items(snapshot), targets),
	}
	for _, v := range vmis {
		v.EvictionStrategy = cmp.Or(v.EvictionStrategy, config.evictionStrategy)
		v.MigrationTimeouts = cmp.Or(v.MigrationTimeouts, config.timeouts)
		if launcher, found := launchers[v.UID]; found {
			target := targetPlacement(v, launcher, nodes, config)
			v.FeasibleNodes = feasibleNodes(nodes, node, v.placement, target)
			v.AwaitedNodes = awaitedNodes(nodes, node, v.placement, target)
		} else if v.Node == node {
			v.FeasibleNodes = feasibleNodes(nodes, node, v.placement, v.placement)
		}
		state.VMIs = append(state.VMIs, v.VMI)
	}
	return state
}

func withSchedulerReasons(migrations []model.Migration, targets []kube.UnscheduledTarget) []model.Migration {
	migrations = slices.Clone(migrations)
	for _, target := range targets {
		if i := slices.IndexFunc(migrations, func(m model.Migration) bool { return m.UID == target.MigrationUID }); i >= 0 {
			migrations[i].Unschedulable = target.Reason
		}
	}
	return migrations
}
