//go:build nodes

package nodes

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/tests/lab"
	"github.com/zedkube/zedkube/tests/lab/guest"
)

// lowBattery follows the recipe in docs/power-failure.md, with NUT's dummy driver for a UPS.
func (s site) lowBattery(t *testing.T) {
	const deadline = 4 * time.Minute // the recipe's
	primary, secondary := s.bookworm, s.trixie
	s.deployWeb(t)
	pods, err := s.Kube.CoreV1().Pods(lab.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=web", FieldSelector: "status.phase=Running"})
	require.NoError(t, err)
	require.Len(t, pods.Items, 2)

	// The driver judges the runtime when it reads the status, so that line comes last.
	const mains = "battery.runtime: 3600\nups.status: OL\n"
	primary.WriteFile(t, "/etc/nut/ups.dev", mains)
	primary.WriteFile(t, "/etc/nut/upsd.conf", "LISTEN 0.0.0.0\n")
	primary.WriteFile(t, "/etc/nut/upsd.users", "[monitor]\npassword = lab\nupsmon primary\n")
	primary.Run(t, `sed 's/usbhid-ups/dummy-ups/; s/port = auto/port = ups.dev/; /delay = /d' /usr/share/zedkube/nut/ups.conf >/etc/nut/ups.conf
		echo MODE=netserver >/etc/nut/nut.conf
		systemctl start nut-driver@ups nut-server`)
	secondary.Run(t, "echo MODE=netclient >/etc/nut/nut.conf")
	for n, role := range map[*guest.Node]string{primary: "primary", secondary: "secondary"} {
		n.Run(t, fmt.Sprintf(`install /usr/share/zedkube/nut/zedkube-battery /usr/local/sbin/
			{ echo 'MONITOR ups@%s 1 monitor lab %s'; cat /usr/share/zedkube/nut/upsmon.conf; } >/etc/nut/upsmon.conf
			systemctl start nut-monitor`, primary.IP(), role))
	}
	s.Await(t, "both nodes monitor the UPS", func() bool { return primary.Succeeds(`[ "$(upsc -c ups | wc -l)" = 2 ]`) })
	s.holdInhibitor(t, secondary) // it must not keep the node on

	// The UPS does not call this low. The recipe's limit on the runtime does.
	primary.WriteFile(t, "/etc/nut/ups.dev", "battery.runtime: 500\nups.status: OB\n")
	low := time.Now()
	for _, n := range s.Nodes {
		n.AwaitOff(t)
	}
	assert.Less(t, time.Since(low), deadline+time.Minute, "the UPS cuts the power then")

	for _, n := range s.Nodes {
		n.PowerOn(t)
	}
	s.awaitRest(t)
	s.awaitWeb(t)
	stopped := primary.Try(t, "ls /var/lib/stopped").Output + secondary.Try(t, "ls /var/lib/stopped").Output
	for _, pod := range pods.Items {
		assert.Contains(t, stopped, pod.Name, "it was not stopped cleanly")
	}
	for _, n := range s.Nodes {
		assert.Contains(t, n.Run(t, "zedkube history --output json"), "battery is low")
	}
}
