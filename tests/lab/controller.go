package lab

import (
	"fmt"
	"net"

	"github.com/zedkube/zedkube/internal/source/controller/controllertest"
)

// Controller speaks EVE's signed device API. It knows each device by its serial, which is its node's name.
type Controller struct{ *controllertest.Controller }

// StartController listens on the address until t ends. It needs no Lab, so real nodes can
// use it too. They may reach it at other IP addresses, such as that of a QEMU guest's host.
func StartController(t T, dialect controllertest.Dialect, address string, reachedAt ...net.IP) Controller {
	t.Helper()
	c, err := controllertest.Start(dialect, address, reachedAt...)
	if err != nil {
		t.Fatalf("lab: %v", err)
	}
	t.Cleanup(c.Close)
	return Controller{c}
}

// Admit lets a node register, and gives it a config that orders nothing. It returns the
// node's deviceConfig, as YAML. That expects the controller at url, and its Files in dir.
func (c Controller) Admit(node, url, dir string) string {
	c.Allow(node)
	c.Configure(node, func(config *controllertest.Config) { *config = controllertest.Config{Reboot: 7, Shutdown: 3} })
	const config = `
deviceConfig:
  file: ""
  interval: 1s
  caFile: %[1]s/%[2]s
  controller:
    url: %[3]q
    serial: %[4]q
    rootFile: %[1]s/%[5]s
    onboardCertFile: %[1]s/%[6]s
    onboardKeyFile: %[1]s/%[7]s
`
	return fmt.Sprintf(config, dir, controllertest.CAFile, url, node, controllertest.RootFile, controllertest.OnboardCertFile, controllertest.OnboardKeyFile)
}

// Enrol has the node's agent take its device config from the controller, in place of
// device.json. Like Reconfigure, it replaces the node's entry in Site.NodeConfig.
func (n *Node) Enrol(c Controller) {
	for name, data := range c.Files() {
		n.WriteFile(name, string(data))
	}
	n.Reconfigure(c.Admit(n.Name, c.URL(), n.Path("")))
}
