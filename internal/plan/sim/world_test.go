package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
)

// Durations of the model, in ticks.
const (
	tick          = 500 * time.Millisecond
	bootTicks     = 4
	kubeletTicks  = 2
	notReadyTicks = 12 // longer than a reboot, which therefore never shows
	moveTicks     = 3
	rebuildTicks  = 3
)

// setup describes a site and how badly it behaves.
type setup struct {
	seed        uint64
	nodes, etcd int
	limit       int
	kvdb        []int // members of a configured quorum group
	vmsPerNode  int
	pinned      bool // n0 has a VM that must stop, with runStrategy Manual
	soleCopy    bool // n0 has the only copy of a volume, and lastCopy is copy
	busyHosts   bool // other load hides the VMs from the scheduler, so it places them anywhere
	hooks       bool
	maxLag      int     // ticks that a watch may be behind
	faultRate   float64 // of API writes that fail, or lose their reply
	without     rule
}

// rule is something that a test can take away from the agents.
type rule int

const (
	nothing rule = iota
	limitRule
	quorumRule
	arbitration
	storageGate
	freshRead
	preference
)

type world struct {
	setup
	random *rand.Rand
	now    int
	serial int
	calm   bool // the faults have stopped

	nodes      []*node
	ledger     model.Lease
	vms        []*vm
	migrations []*migration
	volumes    []*volume
	revision   string

	history []*state // what the API has shown, by tick
	harms   []string
	// onWrite is called around each durable write and step of an agent, and reports whether the agent has died.
	onWrite  func(n *node, what string, done bool) (died bool)
	onDecide func(plan.Snapshot, model.Time, plan.Decision)
}

type node struct {
	model.Node // as the API has it
	index      int
	powered    bool
	up         bool // its kubelet runs
	dead       bool // it is down by a fault, and not by its agent
	boot       string
	bootedAt   int
	offAt      int
	onAt       int // 0: it stays off
	manager    string
	pods       []model.Pod
	driver     model.DriverPod

	device        model.Device
	requests      []model.Request // of a pubsub requester
	osVersion     string
	nextVersion   string
	actionFails   bool
	reboots       int // by the action
	driverDeletes int
	disk          []byte
	agent         *agent
}

func newWorld(s setup) *world {
	w := &world{setup: s, random: rand.New(rand.NewPCG(s.seed, 1)), revision: "v1", ledger: model.Lease{Ref: model.Ref{Name: "turns"}}}
	for i := range s.nodes {
		name := "n" + strconv.Itoa(i)
		n := &node{index: i, powered: true, up: true, boot: w.id(), manager: w.id(), osVersion: "1",
			device: model.Device{Known: true, Reboot: new(uint32(0)), Shutdown: new(uint32(0))},
			driver: model.DriverPod{Name: "driver-" + name, UID: w.id(), Revision: "v1", Ready: true}}
		n.Node = model.Node{Name: name, UID: name, ResourceVersion: w.id(), Ready: true, BootID: n.boot,
			Labels: labels.Set{"kubernetes.io/hostname": name, "kubevirt.io/schedulable": "true"}}
		if i < s.etcd {
			n.Labels["node-role.kubernetes.io/etcd"] = "true"
		}
		if slices.Contains(s.kvdb, i) {
			n.Labels["kvdb"] = "true"
		}
		n.pods = []model.Pod{w.newPod()}
		w.nodes = append(w.nodes, n)
	}
	w.addWorkloads()
	w.history = append(w.history, w.observe())
	for _, n := range w.nodes {
		w.startAgent(n)
	}
	w.run(2) // the first counters are only recorded
	return w
}

func (w *world) id() string {
	w.serial++
	return strconv.Itoa(w.serial)
}

func (w *world) newPod() model.Pod {
	id := w.id()
	return model.Pod{Ref: model.Ref{Namespace: "apps", Name: "web-" + id}, UID: id, OwnerUID: "web", Ready: true}
}

func (w *world) node(name string) *node {
	i, _ := strconv.Atoi(name[1:])
	return w.nodes[i]
}

func (w *world) harm(format string, args ...any) {
	w.harms = append(w.harms, fmt.Sprintf("tick %d: ", w.now)+fmt.Sprintf(format, args...))
}

func (w *world) run(ticks int) {
	for range ticks {
		w.now++
		w.stepNodes()
		w.stepVMs()
		w.stepVolumes()
		w.history = append(w.history, w.observe())
		if old := len(w.history) - w.maxLag - 2; old >= 0 {
			w.history[old] = nil
		}
		for _, i := range w.random.Perm(len(w.nodes)) {
			if n := w.nodes[i]; n.agent != nil {
				w.stepAgent(n)
			}
		}
		w.judgeTurns()
	}
}

// runUntil reports whether the condition came true in time.
func (w *world) runUntil(ticks int, done func() bool) bool {
	for range ticks {
		if w.run(1); done() {
			return true
		}
	}
	return false
}

func (w *world) stepNodes() {
	for _, n := range w.nodes {
		switch {
		case !n.powered && n.onAt != 0 && w.now >= n.onAt:
			n.powered, n.boot, n.bootedAt, n.requests = true, w.id(), w.now, nil
			if n.nextVersion != "" {
				n.osVersion, n.nextVersion = n.nextVersion, ""
			}
			w.startAgent(n)
		case n.powered && !n.up && w.now >= n.bootedAt+kubeletTicks:
			n.up, n.dead, n.Ready, n.BootID, n.ResourceVersion = true, false, true, n.boot, w.id()
		case !n.up && n.Ready && w.now >= n.offAt+notReadyTicks:
			n.Ready, n.ResourceVersion = false, w.id()
		case n.up:
			w.stepKubelet(n)
		}
	}
}

func (w *world) stepKubelet(n *node) {
	n.pods = slices.DeleteFunc(slices.Clone(n.pods), func(pod model.Pod) bool { return pod.Terminating })
	if !n.Unschedulable && len(n.pods) == 0 {
		n.pods = append(n.pods, w.newPod())
	}
	if !n.Unschedulable && n.manager == "" {
		n.manager = w.id()
	}
	if n.driver.Terminating {
		n.driver = model.DriverPod{Name: n.driver.Name, UID: w.id(), Revision: w.revision}
	} else {
		n.driver.Ready = n.driver.Revision != "broken"
	}
}

// powerOff takes the node down. It comes back after that many ticks, or with 0 never.
func (w *world) powerOff(n *node, ticks int) {
	if n.up {
		n.offAt = w.now
	}
	n.powered, n.up, n.agent, n.onAt = false, false, nil, 0
	if ticks > 0 {
		n.onAt = w.now + ticks
	}
	w.loseManager(n)
	for _, v := range w.vms {
		if v.node == n.Name {
			v.node, v.uid = "", ""
		}
	}
}

func (w *world) cutPower(n *node, ticks int) {
	n.dead = true
	w.powerOff(n, ticks)
}

func (n *node) orderReboot()   { n.device.Reboot = new(*n.device.Reboot + 1) }
func (n *node) orderShutdown() { n.device.Shutdown = new(*n.device.Shutdown + 1) }
func (n *node) orderUpdate()   { n.device.OSVersion, n.device.Activate = "2", true }
