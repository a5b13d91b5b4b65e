package lab

import (
	"crypto/rand"
	"fmt"
	"os"
	"time"
)

// Reboot reboots the node, as a requester does once its drain is complete.
func (n *Node) Reboot() {
	defer n.lab.lockAndWake()()
	n.shutDown(true)
}

// PullPlug cuts the node's power until PowerOn. That is the test's doing, so it
// is no harm. Kubernetes notices after 30 s.
func (n *Node) PullPlug() {
	defer n.lab.lockAndWake()()
	n.lab.excuse(func() { n.powerOff(false) })
}

// Lose pulls the plug, and marks the Node as its controller would after the grace period.
func (n *Node) Lose() {
	n.PullPlug()
	n.patch(fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown", "lastTransitionTime": %q}]}}`,
		timestamp(time.Now())), "status")
	n.lab.Await(n.Name+" is not Ready", func() bool { return !n.readyInAPI() })
}

// PowerOn boots a node that is off.
func (n *Node) PowerOn() {
	defer n.lab.lockAndWake()()
	if n.history.Off {
		n.bootAt = time.Now()
	}
}

// AwaitOff waits until the node has powered off at least once.
func (n *Node) AwaitOff() {
	n.lab.t.Helper()
	n.lab.Await(n.Name+" powers off", func() bool { return !n.History().OffAt.IsZero() })
}

// AwaitBack waits until the node has booted that often, and is not cordoned.
func (n *Node) AwaitBack(boots int) {
	n.lab.t.Helper()
	n.lab.Await(fmt.Sprintf("%s has booted %d times and is uncordoned", n.Name, boots), func() bool {
		h := n.History()
		return h.Boots >= boots && !h.Cordoned
	})
}

// HoldUp ends the test if the node powers off within the period, or ever has.
func (n *Node) HoldUp(period time.Duration) {
	n.lab.t.Helper()
	n.lab.Hold(n.Name+" stays up", period, func() bool { return n.History().OffAt.IsZero() })
}

func (n *Node) step() {
	if n.shuttingDown() && n.lab.due(n.shutdown.powerOffAt) {
		n.powerOff(n.shutdown.reboot)
	}
	if n.history.Off && !n.bootAt.IsZero() && n.lab.due(n.bootAt) {
		n.boot()
	}
	n.stepServer()
	n.watchCordon()
	n.stepKubelet()
	n.watchAgent()
}

// stepKubelet reports the node for the first time in this boot, and then at each heartbeat.
func (n *Node) stepKubelet() {
	l := n.lab
	if !n.serverRuns || !l.HasQuorum() {
		return
	}
	switch {
	case !n.up.Load():
		if l.due(n.bootAt.Add(l.site.KubeletDelay)) {
			n.startKubelet()
		}
	case l.due(n.reportedAt.Add(l.site.Heartbeat)):
		n.report()
	}
}

func (n *Node) watchCordon() {
	object := n.Object()
	cordoned := object.Spec.Unschedulable
	if cordoned == n.history.Cordoned {
		return
	}
	n.history.Cordoned = cordoned
	n.lab.logEvent("%s is %s", n.Name, choose(cordoned, "cordoned", "uncordoned"))
	if cordoned {
		n.history.Cordons++
		return
	}
	n.history.FreedAt = time.Now()
	if !n.up.Load() && object.Name != "" {
		n.lab.harm(EarlyUncordon, n.Name)
	}
}

func (n *Node) boot() {
	n.history.Off = false
	n.bootID = rand.Text()
	n.bootAt = time.Now()
	n.lab.failed(replaceFile(n.Path("boot_id"), n.bootID+"\n"))
	n.lab.logEvent("%s boots", n.Name)
	if n.agent.enabled {
		n.startAgent()
	}
	n.lab.wakeModels()
}

func (n *Node) startKubelet() {
	n.up.Store(true)
	n.history.UpAt = time.Now()
	n.history.Boots++
	if !n.readyInAPI() {
		n.readySince = n.history.UpAt
	}
	n.report()
	n.lab.kubelets.restartPods(n.Name)
	n.lab.logEvent("%s is Ready", n.Name)
}

func (n *Node) powerOff(reboot bool) {
	l := n.lab
	n.bootAt = choose(reboot, time.Now().Add(l.site.BootTime), time.Time{})
	if n.history.Off {
		return
	}
	n.shutdown = shutdown{}
	n.history.Off = true
	n.history.OffAt = time.Now()
	n.up.Store(false)
	n.serverRuns = false
	n.stopAgent()
	l.failed(os.RemoveAll(n.Path("run")))
	_ = os.Rename(n.Path("next_os_version"), n.Path("os_version")) // there is one only after an activation
	l.logEvent("%s powers off", n.Name)
	l.updateQuorum()

	if l.countDown(l.site.Nodes) > 1 {
		l.harm(TwoNodesDown, n.Name)
	}
	if members := len(l.site.Etcd); members > 2 && l.countDown(l.site.Etcd) > (members-1)/2 {
		l.harm(QuorumLost, n.Name)
	}
	l.kubelets.loseNode(n.Name)
	if l.virt != nil {
		l.virt.loseNode(n)
	}
	if l.storage != nil {
		l.storage.loseNode(n)
	}
}

func (l *Lab) countDown(names []string) (down int) {
	for _, name := range names {
		if !l.isUp(name) {
			down++
		}
	}
	return down
}
