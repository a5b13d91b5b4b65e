package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/tests/lab"
)

const (
	etcdMembers = 3
	// patience is how long a site may take to shut down, or to settle.
	patience = 3 * time.Minute
)

// site is the lab that all rounds share, and what should be running in it.
type site struct {
	options
	t   lab.T
	lab *lab.Lab

	vms     []lab.VM
	volumes []lab.Volume
	apps    []lab.App

	killedVMs sync.Map // holds the name of each VM that has lost its power, until it is started again
}

func startSite(t lab.T, o options) *site {
	var nodes []string
	for i := range o.nodes {
		nodes = append(nodes, fmt.Sprint("n", i+1))
	}
	s := &site{options: o, t: t}
	s.addWorkloads(nodes)
	if o.lastCopies {
		s.addLastCopies()
	}
	s.lab = lab.Start(t, lab.Site{
		Nodes:   nodes,
		Etcd:    nodes[:etcdMembers],
		VMs:     s.vms,
		Volumes: s.volumes,
		Apps:    s.apps,
		Config: fmt.Sprintf("{rebootLimit: {count: 1000}, storage: {rebuildStartTimeout: 30s}, turns: {maxUnavailable: %d}}",
			o.maxUnavailable),
		// Whether these are harms depends on the round, which judges them at its end.
		AllowHarms: []lab.Harm{lab.TwoNodesDown, lab.QuorumLost, lab.VolumeOffline, lab.RebuildSkipped},
		Patience:   patience,
		OnEvent:    s.onEvent,
	})
	return s
}

// addWorkloads gives the site VMs that migrate and VMs that must stop, with and without volumes.
func (s *site) addWorkloads(nodes []string) {
	const none = virtv1.EvictionStrategyNone
	s.vms = []lab.VM{
		{Name: "db", Node: "n1"},
		{Name: "hotplug", Node: "n2", Hotplug: true},
		{Name: "manual", Node: "n3", RunStrategy: virtv1.RunStrategyManual, TooLateToAbort: true},
		{Name: "gpu", Node: "n2", Strategy: none, HostDevice: true, RunStrategy: virtv1.RunStrategyRerunOnFailure},
		{Name: "ownerless", Node: "n3", Strategy: none, HostDevice: true, Ownerless: true},
	}
	lastTwo := nodes[len(nodes)-2:]
	s.volumes = []lab.Volume{
		{Name: "db"},
		{Name: "manual"},
		{Name: "files", Copies: lab.Copies{lastTwo[0]: lab.Healthy, lastTwo[1]: lab.Healthy}},
	}
	s.apps = []lab.App{
		{Name: "web", Node: "n1", Volume: "files"},
		{Name: "api", Node: "n2", Replicas: 2, MinAvailable: 1},
	}
}

func (s *site) addLastCopies() {
	single := func(name, node, policy string) lab.Volume {
		return lab.Volume{Name: name, Copies: lab.Copies{node: lab.Healthy}, Annotations: map[string]string{"zedkube.io/last-copy": policy}}
	}
	s.volumes = append(s.volumes, single("hot", "n1", "copy"), single("cold", "n3", "copy"), single("scratch", "n2", "allow"))
	s.apps = append(s.apps, lab.App{Name: "hot", Node: "n1", Volume: "hot"}, lab.App{Name: "scratch", Node: "n3", Volume: "scratch"})
}

func (s *site) onEvent(event string) {
	s.log("%s", event)
	if name, killed := strings.CutPrefix(event, string(lab.VMKilled)+": "); killed {
		s.killedVMs.Store(name, true)
	}
}

// log gives the time of day, so that a line can be found in the agents' logs.
func (s *site) log(format string, args ...any) {
	fmt.Println(time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}
