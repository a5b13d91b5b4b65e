package lab

import "time"

// shutdown is one that the kubelet delays, to stop its pods first.
type shutdown struct {
	powerOffAt time.Time // zero unless one is under way
	reboot     bool
}

func (n *Node) shuttingDown() bool { return !n.shutdown.powerOffAt.IsZero() }

// shutDown is an orderly power-off. With Site.ShutdownGrace the agent still runs for that
// long, and sees its own Node turn NotReady.
func (n *Node) shutDown(reboot bool) {
	l := n.lab
	if l.site.ShutdownGrace == 0 || !n.up.Load() {
		n.powerOff(reboot)
		return
	}
	n.shutdown = shutdown{powerOffAt: time.Now().Add(l.site.ShutdownGrace), reboot: reboot}
	l.logEvent("%s is shutting down", n.Name)
	n.readySince = time.Now()
	n.report()
	l.kubelets.terminatePods(n.Name)
}
