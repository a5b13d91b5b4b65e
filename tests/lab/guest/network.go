package guest

import (
	"fmt"

	"github.com/zedkube/zedkube/tests/lab"
)

// The guests and the control plane share one bridge. Guest N is 10.0.1.N, and its pods
// are in 10.1.N.0/24. The file overlay/usr/local/lib/lab/network sets up the guest's end.
const bridge = "site"

// HostIP is this process's address, as the guests reach it.
const HostIP = lab.ServiceIP

func (s *Site) addBridge() {
	s.ip("link", "set", "lo", "up")
	s.ip("link", "add", bridge, "type", "bridge")
	s.t.Cleanup(func() { s.ip("link", "delete", bridge) })
	s.ip("address", "add", HostIP+"/16", "dev", bridge)
	s.ip("link", "set", bridge, "up")
}

// plugIn gives the node a tap of its own name, and a route to its pods.
func (n *Node) plugIn() {
	s := n.site
	s.ip("tuntap", "add", n.Name, "mode", "tap")
	s.t.Cleanup(func() { s.ip("link", "delete", n.Name) })
	s.ip("link", "set", n.Name, "master", bridge, "up")
	s.ip("route", "add", fmt.Sprintf("10.1.%d.0/24", n.number), "via", n.IP())
}

// IP is the node's address.
func (n *Node) IP() string { return fmt.Sprintf("10.0.1.%d", n.number) }

func (s *Site) ip(args ...string) {
	s.t.Helper()
	s.Run(s.t, append([]string{"ip"}, args...)...)
}
