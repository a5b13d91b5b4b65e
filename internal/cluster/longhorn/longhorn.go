// Package longhorn watches Longhorn's objects, and carries out steps on them.
package longhorn

import (
	"cmp"
	"slices"

	lhclient "github.com/longhorn/longhorn-manager/k8s/pkg/client/clientset/versioned/typed/longhorn/v1beta2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// Longhorn follows one cluster's Longhorn, installed or not, in whichever namespace.
type Longhorn struct {
	Volumes  *cache.Store[model.Volume]
	Replicas *cache.Store[replica]
	Engines  *cache.Store[engine]
	Nodes    *cache.Store[node]
	Managers *cache.Store[manager]
	Settings *cache.Store[setting]
	client   lhclient.LonghornV1beta2Interface
	url      string
}

// New does no I/O. With a URL, changes go through Longhorn's REST API.
func New(c *kube.Connection, url string) (*Longhorn, error) {
	client, err := lhclient.NewForConfigAndClient(c.Config(), c.HTTP())
	if err != nil {
		return nil, err
	}
	const all = metav1.NamespaceAll
	optional, bulky := cache.Options{Optional: true}, cache.Options{Optional: true, Bulky: true}
	return &Longhorn{client: client, url: url,
		Volumes:  cache.New("volumes.longhorn.io", client.Volumes(all), convertVolume, optional),
		Replicas: cache.New("replicas.longhorn.io", client.Replicas(all), convertReplica, bulky),
		Engines:  cache.New("engines.longhorn.io", client.Engines(all), convertEngine, bulky),
		Nodes:    cache.New("nodes.longhorn.io", client.Nodes(all), convertNode, optional),
		Managers: cache.New("instancemanagers.longhorn.io", client.InstanceManagers(all), convertManager, optional),
		Settings: cache.New("settings.longhorn.io", client.Settings(all), convertSetting, optional),
	}, nil
}

// State joins the feeds.
func (l *Longhorn) State(from cache.From, claims []kube.Claim) model.Longhorn {
	if l.Volumes.State(from).Absent {
		return model.Longhorn{}
	}
	state := model.Longhorn{Installed: true, Nodes: l.nodes(from), Volumes: l.volumes(from, claims)}
	for _, s := range l.Settings.Items(from) {
		state.Namespace = s.namespace
		switch s.name {
		case rebuildLimitSetting:
			state.NoRebuilds = s.value == "0"
		case drainPolicySetting:
			state.EvictsAll = s.value == "block-for-eviction"
		case versionSetting:
			v, err := version.ParseGeneric(s.value)
			state.OfflineRebuild = err == nil && v.AtLeast(version.MajorMinor(1, 9))
		}
	}
	return state
}

func (l *Longhorn) nodes(from cache.From) map[string]model.StorageNode {
	nodes := map[string]model.StorageNode{}
	for _, n := range l.Nodes.Items(from) {
		n.InstanceManagers = map[string]bool{}
		nodes[n.name] = n.StorageNode
	}
	for _, m := range l.Managers.Items(from) {
		if n, known := nodes[m.node]; known {
			n.InstanceManagers[m.engine] = true
		}
	}
	return nodes
}

func (l *Longhorn) volumes(from cache.From, claims []kube.Claim) []model.Volume {
	volumes, replicas := slices.Clone(l.Volumes.Items(from)), l.Replicas.Items(from)
	policies := make(map[model.Ref]string, len(claims))
	for _, claim := range claims {
		policies[claim.Ref] = claim.Policy
	}
	index := make(map[string]*model.Volume, len(volumes))
	for i := range volumes {
		v := &volumes[i]
		v.Policy, v.Replicas, index[v.Name] = cmp.Or(v.Policy, policies[v.Claim]), make([]model.Replica, 0, v.NumberOfReplicas), v
	}
	engines := make(map[string]engine, len(volumes))
	for _, e := range l.Engines.Items(from) {
		engines[e.name] = e
	}
	nodeOf := make(map[string]string, len(replicas))
	for _, r := range replicas {
		nodeOf[r.Name] = r.Node
	}
	for _, r := range replicas {
		v := index[r.volume]
		if v == nil {
			continue
		}
		e := engines[r.engine]
		rebuild, rebuilding := e.rebuilds[r.Name]
		// Only RW means finished, and a finished rebuild's status can linger.
		r.Mode = e.modes[r.Name]
		if r.Rebuilding = r.Mode == "WO" || rebuilding && r.Mode == ""; r.Rebuilding {
			r.Progress = rebuild.progress
			for _, source := range rebuild.sources {
				if name := nodeOf[source]; name != "" {
					r.RebuildFrom = append(r.RebuildFrom, name)
				}
			}
		}
		v.Replicas = append(v.Replicas, r.Replica)
	}
	return volumes
}
