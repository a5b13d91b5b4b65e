package lab

import (
	"path/filepath"
	"time"

	"github.com/zedkube/zedkube/pkg/drainstatus"
)

// DeviceConfig is the part of EVE's EdgeDevConfig that a controller sends to zedkube.
type DeviceConfig struct {
	ID       DeviceID `json:"id"`
	Reboot   Command  `json:"reboot"`
	Shutdown Command  `json:"shutdown"`
	BaseOS   BaseOS   `json:"baseos,omitzero"`
}

// DeviceID identifies a device.
type DeviceID struct {
	UUID string `json:"uuid"`
}

// Command is ordered by a change of its counter.
type Command struct {
	Counter      int  `json:"counter"`
	DesiredState bool `json:"desiredState"`
}

// BaseOS is the version that the device is to run.
type BaseOS struct {
	Version  string  `json:"base_os_version"`
	Activate bool    `json:"activate"`
	Retry    Command `json:"retry_update"`
}

func (n *Node) installDeviceConfig() {
	n.Configure(func(c *DeviceConfig) {
		*c = DeviceConfig{ID: DeviceID{n.uuid()}, Reboot: Command{7, true}, Shutdown: Command{3, true}}
	})
}

// Configure changes the node's device config and writes device.json, as its controller would.
func (n *Node) Configure(change func(*DeviceConfig)) {
	defer n.lab.lock()()
	change(&n.device)
	n.WriteFile("device.json", string(marshal(n.lab, n.device)))
}

// OrderReboot raises the reboot counter.
func (n *Node) OrderReboot() {
	n.lab.logEvent("the controller raises the reboot counter of %s", n.Name)
	n.Configure(func(c *DeviceConfig) { c.Reboot.Counter++ })
}

// OrderShutdown raises the shutdown counter.
func (n *Node) OrderShutdown() {
	n.lab.logEvent("the controller raises the shutdown counter of %s", n.Name)
	n.Configure(func(c *DeviceConfig) { c.Shutdown.Counter++ })
}

// OrderUpdate sets the base OS version.
func (n *Node) OrderUpdate(version string, activate bool) {
	n.lab.logEvent("the controller wants version %s on %s (activate: %t)", version, n.Name, activate)
	n.Configure(func(c *DeviceConfig) {
		c.BaseOS.Version = version
		c.BaseOS.Activate = activate
	})
}

// Request publishes a NodeDrainRequest, as EVE's zedagent or baseosmgr does.
func (n *Node) Request(agent string, by drainstatus.Requester) {
	n.lab.logEvent("%s requests a drain of %s", agent, n.Name)
	request := drainstatus.NodeDrainRequest{RequestedAt: time.Now(), RequestedBy: by, Context: "reboot"}
	n.WriteFile(pubsubFile(agent, drainstatus.TopicNodeDrainRequest), string(marshal(n.lab, request)))
}

// Withdraw deletes that request.
func (n *Node) Withdraw(agent string) {
	n.lab.logEvent("%s withdraws its request on %s", agent, n.Name)
	n.RemoveFile(pubsubFile(agent, drainstatus.TopicNodeDrainRequest))
}

func pubsubFile(agent, topic string) string {
	return filepath.Join("run", agent, topic, drainstatus.Key+".json")
}
