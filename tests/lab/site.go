package lab

import (
	"cmp"
	"os"
	"time"
)

// Namespace holds the site's VMs, claims and applications.
const Namespace = "apps"

// Site is the cluster as a test finds it. The zero value is three servers with
// a stock install of k3s, KubeVirt and Longhorn, and an agent on each.
type Site struct {
	Nodes []string // default n1, n2, n3
	// Etcd names etcd's members, of which the API needs a majority. The other nodes are workers.
	// Without any, every node is a server, and the API is always there.
	Etcd []string

	Bare         bool // neither KubeVirt, Longhorn nor the add-ons of k3s are installed
	NoSystemPods bool // they work without pods of their own, other than longhorn-manager and the instance managers
	Harvester    bool // its webhook refuses the last cordon, and rewrites run strategies
	FairQueueing bool // the API server has its priority and fairness on, as a real one does
	// EvictLastCopies gives Longhorn the drain policy block-for-eviction-if-contains-last-replica.
	EvictLastCopies bool

	VMs     []VM
	Volumes []Volume
	Apps    []App

	// Agents names the nodes that run zedkube. Nil means all; an empty list, none.
	Agents []string
	// Config is YAML that is merged, key by key, into each agent's configuration.
	// $NODE, $NODE_DIR and $LONGHORN_URL are replaced.
	Config string
	// NodeConfig is merged in after Config, by node.
	NodeConfig map[string]string

	// AllowHarms do not fail the test.
	AllowHarms []Harm
	// OnEvent takes the timeline in place of the test's log. It must not call the lab.
	OnEvent func(event string)

	Patience       time.Duration // how long Await waits; default $LAB_PATIENCE, else 2 min
	BootTime       time.Duration // from a reboot's power-off until the agent starts; default 0.5 s
	ShutdownGrace  time.Duration // from a reboot or shutdown action until the power goes, as with the kubelet's shutdownGracePeriod; default 0
	KubeletDelay   time.Duration // from then until the kubelet reports; default 1.5 s
	Heartbeat      time.Duration // between updates of a Node; default 5 s
	ReplenishAfter time.Duration // until Longhorn replaces a failed copy elsewhere; default 10 min
	Longhorn       LonghornTimes
}

func (s Site) withDefaults() Site {
	if s.Nodes == nil {
		s.Nodes = []string{"n1", "n2", "n3"}
	}
	if s.Agents == nil {
		s.Agents = s.Nodes
	}
	fromEnvironment, _ := time.ParseDuration(os.Getenv("LAB_PATIENCE")) // 0 if unset
	s.Patience = cmp.Or(s.Patience, fromEnvironment, 2*time.Minute)
	s.BootTime = cmp.Or(s.BootTime, 500*time.Millisecond)
	s.KubeletDelay = cmp.Or(s.KubeletDelay, 1500*time.Millisecond)
	s.Heartbeat = cmp.Or(s.Heartbeat, 5*time.Second)
	s.Longhorn = s.Longhorn.withDefaults()
	s.ReplenishAfter = cmp.Or(s.ReplenishAfter, 10*time.Minute)
	return s
}
