//go:build nodes

package nodes

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/tests/lab/guest"
)

// chartValues have a hook fetch a page whose name and address exist only on the host's loopback interface.
const chartValues = `config:
  guard: {enabled: true}
  hooks:
    beforeDrain:
      command: [on-host, sh, -c, "getent hosts mirror.test && busybox wget -O- http://127.0.0.1:8000/page && hostname >/var/lib/hooked"]
`

func TestTheChart(t *testing.T) {
	s := startSite(t, guest.Start)
	s.OnEach(t, func(n *guest.Node) {
		n.Import(t, s.Kit.Image)
		n.Run(t, `dnsmasq --no-resolv --listen-address 127.0.0.1 --bind-interfaces --host-record mirror.test,127.0.0.1 <&- >&- 2>&-
			echo hello >/tmp/page
			systemd-run busybox httpd -f -p 127.0.0.1:8000 -h /tmp`)
	})
	values := filepath.Join(t.TempDir(), "site.yaml")
	require.NoError(t, os.WriteFile(values, []byte(chartValues), 0o600))
	s.Run(t, s.Kit.Helm, "upgrade", "--install", "zedkube", "conf/helm/zedkube", "--namespace", "kube-system", "--values", values)
	s.awaitRest(t)

	steps(t, []step{
		{"Doctor", func(t *testing.T) {
			report := s.kubectl(t, "--namespace", "kube-system", "exec", "daemonset/zedkube", "--", "zedkube", "doctor")
			assert.Contains(t, report, "guard: local reboots are refused")
		}},
		{"Roll", func(t *testing.T) {
			s.roll(t)
			for _, n := range s.Nodes {
				assert.Equal(t, n.Name, n.Run(t, "cat /var/lib/hooked"))
			}
		}},
		{"Guard", func(t *testing.T) {
			for _, n := range s.Nodes {
				assertRefused(t, n, "systemctl reboot")
			}
		}},
		{"KilledPod", s.killedPod},
	})
}

// killedPod leaves no agent that could lift the guard, and has no unit whose ExecStopPost would.
func (s site) killedPod(t *testing.T) {
	each := func(script string) {
		for _, n := range s.Nodes {
			n.Run(t, script)
		}
	}
	each("pkill --signal STOP --exact zedkube")
	s.Run(t, s.Kit.Helm, "uninstall", "zedkube", "--namespace", "kube-system")
	each("pkill --signal KILL --exact zedkube || true")
	for _, n := range s.Nodes {
		s.awaitNoGuard(t, n)
	}
}
