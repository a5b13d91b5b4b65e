package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/tests/lab"
)

const (
	faultsInARoll     = 32
	faultsInAShutdown = 14
	// armedTime is how long a fault waits for a write to meet.
	armedTime = 5 * time.Second

	mostVMs     = 9
	mostVolumes = 7
)

// fault is one kind of trouble. It is picked in proportion to its weight.
type fault struct {
	weight int
	inject func(*lab.Node)
}

// repair ends a fault that lasts.
type repair struct {
	at  time.Time
	run func()
}

func (r *round) faults() []fault {
	return []fault{
		{22, (*lab.Node).CrashAgent},
		{10, r.crashAtWrite},
		{12, r.cutAPI},
		{6, r.delayWrite},
		{4, r.strandWatches},
		{7, r.cutPower},
		{11, r.cancelAndMaybeOrder},
		{4, r.order},
		{5, r.addVM},
		{11, r.failCopy},
	}
}

// injectFaults returns with every fault repaired.
func (r *round) injectFaults() {
	count := faultsInARoll
	if r.shutdown {
		count = faultsInAShutdown
	}
	for range count {
		r.nextStep()
		r.lab.Wait(r.between(200*time.Millisecond, 1500*time.Millisecond))
		r.repairUntil(time.Now())
		r.pickFault().inject(r.pickNode())
	}
	r.repairUntil(time.Now().Add(time.Hour))
}

func (r *round) pickFault() fault {
	var weighted []fault
	for _, f := range r.faults() {
		weighted = append(weighted, slices.Repeat([]fault{f}, f.weight)...)
	}
	return weighted[r.random.IntN(len(weighted))]
}

// pickNode aims half of the faults at a node that has the turn.
func (r *round) pickNode() *lab.Node {
	nodes := r.lab.Nodes()
	picked := nodes[r.random.IntN(len(nodes))]
	aimed := r.random.IntN(2) == 0
	for _, n := range nodes {
		if aimed && n.Status().HasTurn {
			return n
		}
	}
	return picked
}

func (r *round) repairAfter(period time.Duration, run func()) {
	r.repairs = append(r.repairs, repair{at: time.Now().Add(period), run: run})
}

// repairUntil runs the repairs that are due by then.
func (r *round) repairUntil(then time.Time) {
	var later []repair
	for _, pending := range r.repairs {
		if pending.at.After(then) {
			later = append(later, pending)
			continue
		}
		pending.run()
	}
	r.repairs = later
}

func (r *round) crashAtWrite(n *lab.Node) {
	r.log("the agent of %s will be killed at one of its next writes", n.Name)
	lift := n.API.Inject(lab.Fault{Match: lab.Call.IsWrite, Skip: r.random.IntN(3), Times: 1, After: n.CrashAgent, LoseReply: true})
	r.repairAfter(armedTime, lift)
}

func (r *round) cutAPI(n *lab.Node) {
	period := r.between(300*time.Millisecond, 4*time.Second)
	r.log("%s loses its API for %s", n.Name, period)
	n.API.Cut(true)
	r.repairAfter(period, func() { n.API.Cut(false) })
}

func (r *round) delayWrite(n *lab.Node) {
	loseReply := r.random.IntN(2) == 0
	r.log("the next write of %s will be slow (reply lost: %t)", n.Name, loseReply)
	lift := n.API.Inject(lab.Fault{Match: lab.Call.IsWrite, Times: 1, Delay: 2 * time.Second, LoseReply: loseReply})
	r.repairAfter(armedTime, lift)
}

func (r *round) strandWatches(n *lab.Node) {
	r.log("the watches of %s fall silent", n.Name)
	n.API.StrandWatches()
}

// cutPower spares a node that has a volume's last good copy, which no agent could save.
func (r *round) cutPower(n *lab.Node) {
	if n.History().Off {
		return
	}
	for _, v := range r.volumes {
		if r.lab.Volume(v.Name).Copies[n.Name] != "" && !r.hasCopyElsewhere(v.Name, n) {
			return
		}
	}
	r.log("%s loses its power", n.Name)
	n.Lose()
	r.repairAfter(3*time.Second, n.PowerOn)
}

func (r *round) cancelAndMaybeOrder(n *lab.Node) {
	r.cancel(n)
	if r.random.IntN(3) == 0 {
		return
	}
	r.lab.Wait(r.between(0, 800*time.Millisecond))
	r.order(n)
}

// addVM starts a VM on the node, cordoned or not, as a scheduler that is behind would.
func (r *round) addVM(n *lab.Node) {
	if r.shutdown || len(r.vms) >= mostVMs {
		return
	}
	name := fmt.Sprint("added", len(r.vms))
	r.log("%s is created on %s", name, n.Name)
	// A new volume has its copies on the first three nodes.
	allAtWork := !slices.ContainsFunc(r.lab.Nodes()[:etcdMembers], func(n *lab.Node) bool { return !atWork(n) })
	if allAtWork && len(r.volumes) < mostVolumes {
		volume := lab.Volume{Name: name}
		r.volumes = append(r.volumes, volume)
		r.lab.AddVolumes(volume)
	}
	vm := lab.VM{Name: name, Node: n.Name}
	r.vms = append(r.vms, vm)
	r.lab.CreateVMs(vm)
}

func (r *round) failCopy(n *lab.Node) {
	name := r.volumes[r.random.IntN(len(r.volumes))].Name
	volume := r.lab.Volume(name)
	if volume.AttachedTo == "" || volume.Copies[n.Name] != lab.Healthy || !r.hasCopyElsewhere(name, n) {
		return
	}
	r.log("the copy of %s on %s fails", name, n.Name)
	r.lab.FailCopy(name, n.Name)
}

// hasCopyElsewhere reports whether another node that is at work has a good copy of the volume.
func (r *round) hasCopyElsewhere(volume string, n *lab.Node) bool {
	for node, state := range r.lab.Volume(volume).Copies {
		if node != n.Name && state == lab.Healthy && atWork(r.lab.Node(node)) {
			return true
		}
	}
	return false
}

// atWork reports whether the node is uncordoned, and its kubelet has reported since its last power-off.
func atWork(n *lab.Node) bool {
	h := n.History()
	return !h.Off && !h.Cordoned && !h.UpAt.Before(h.OffAt)
}
