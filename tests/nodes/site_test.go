//go:build nodes

package nodes

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab/guest"
)

// site is two guests, one of each system, and what the tests ask of their agents.
type site struct {
	*guest.Site
	bookworm, trixie *guest.Node
}

// startSite takes guest.Start or guest.StartWithSlots.
func startSite(t *testing.T, start func(*testing.T, ...guest.OS) *guest.Site) site {
	s := start(t, guest.Bookworm, guest.Trixie)
	return site{Site: s, bookworm: s.Nodes[0], trixie: s.Nodes[1]}
}

func startWithDeb(t *testing.T) site {
	s := startSite(t, guest.Start)
	s.OnEach(t, func(n *guest.Node) { s.setUpAgent(t, n, "") })
	s.awaitRest(t)
	return s
}

// setUpAgent follows docs/install.md, and turns the guard on. settings is more of its configuration.
func (s site) setUpAgent(t *testing.T, n *guest.Node, settings string) {
	t.Helper()
	kubeconfig := filepath.Join(s.Dir, n.Name+".kubeconfig")
	s.zedkube(t, "kubeconfig", kubeconfig, "--node", n.Name)
	n.Upload(t, kubeconfig, "/etc/zedkube/kubeconfig")
	install(t, n, s.Kit.Deb)
	n.WriteFile(t, "/tmp/settings", "guard: {enabled: true}\n"+settings)
	n.Run(t, `cat /tmp/settings >>/etc/zedkube/zedkube.yaml
		chmod 600 /etc/zedkube/kubeconfig
		systemctl enable --now zedkube
		sync`)
}

func install(t *testing.T, n *guest.Node, deb string) {
	t.Helper()
	n.Upload(t, deb, "/tmp/zedkube.deb")
	n.Run(t, "dpkg --force-confold --install /tmp/zedkube.deb; rm /tmp/zedkube.deb")
}

// steps runs subtests that share the site, and stops at the first that fails, since it may leave the site in any state.
func steps(t *testing.T, all []step) {
	for _, s := range all {
		if !t.Run(s.name, s.run) {
			return
		}
	}
}

type step struct {
	name string
	run  func(*testing.T)
}

// zedkube runs a command from afar.
func (s site) zedkube(t *testing.T, args ...string) string {
	t.Helper()
	return s.Run(t, slices.Concat([]string{s.Kit.Zedkube}, args, []string{"--kubeconfig", s.Kubeconfig})...)
}

func (s site) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return s.Run(t, append([]string{s.Kubectl}, args...)...)
}

// status is the zero value while the node or its agent is down.
func status(n *guest.Node) ds.DrainStatus {
	published, _ := guest.ReadJSON[ds.DrainStatus](n, "cat /run/zedkube/DrainStatus/global.json")
	return published
}

func (s site) awaitPhase(t *testing.T, n *guest.Node, phase ds.Phase) {
	t.Helper()
	s.Await(t, fmt.Sprintf("%s is in phase %s", n.Name, phase), func() bool { return status(n).Phase == phase })
}

// awaitBlocker waits for a blocker whose reason, name or message has that text.
func (s site) awaitBlocker(t *testing.T, n *guest.Node, text string) {
	t.Helper()
	s.Await(t, fmt.Sprintf("%s is blocked by %q", n.Name, text), func() bool {
		return slices.ContainsFunc(status(n).Blockers, func(b ds.Blocker) bool {
			return strings.Contains(fmt.Sprint(b.Reason, " ", b.Name, " ", b.Message), text)
		})
	})
}

// awaitRest waits until every node is Ready and guarded, its agent is idle, and no mark is left.
func (s site) awaitRest(t *testing.T) {
	t.Helper()
	for _, n := range s.Nodes {
		n.AwaitReady(t)
		s.Await(t, n.Name+" is idle, and warns of nothing but a power cut", func() bool {
			published := status(n)
			return published.Phase == ds.Idle && !slices.ContainsFunc(published.Warnings, func(w ds.Blocker) bool { return w.Reason != ds.ReasonUnexpectedBoot })
		})
		s.awaitGuard(t, n)
	}
	s.Await(t, "no mark is left", func() bool { return !s.hasMarks(t) })
}

func (s site) hasMarks(t *testing.T) bool {
	isMarked := func(object metav1.ObjectMeta) bool {
		for key := range object.Annotations {
			if strings.Contains(key, "zedkube.io/") && !strings.HasPrefix(key, "agent.") {
				return true
			}
		}
		return false
	}
	for _, n := range s.Nodes {
		if node := n.Object(); node.Spec.Unschedulable || len(node.Spec.Taints) > 0 || isMarked(node.ObjectMeta) {
			return true
		}
	}
	lease, err := s.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "zedkube-turns", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false
	}
	require.NoError(t, err)
	return isMarked(lease.ObjectMeta)
}

// Scripts that succeed while that part of the guard is in force.
const (
	checkInhibitor = "systemd-inhibit --list | grep -q zedkube"
	checkMask      = "systemctl show --property LoadState reboot.target | grep -q masked"
)

func (s site) awaitGuard(t *testing.T, n *guest.Node) {
	t.Helper()
	check := checkInhibitor
	if n.OS == guest.Bookworm {
		check += " && " + checkMask
	}
	s.Await(t, n.Name+" is guarded", func() bool { return n.Succeeds(check) })
}

func (s site) awaitNoGuard(t *testing.T, n *guest.Node) {
	t.Helper()
	const leftovers = "find /run/systemd/system /run/systemd/transient -name '*.target*' -o -name 'zedkube-guard*' | grep -q ."
	s.Await(t, n.Name+" has nothing left of the guard", func() bool { return n.Succeeds("! " + checkInhibitor + " && ! " + checkMask + " && ! " + leftovers) })
}

// pastOperation is an entry of zedkube history.
type pastOperation struct {
	Operation ds.Operation `json:"operation"`
	Outcome   string       `json:"outcome"`
}

func history(t *testing.T, n *guest.Node) []pastOperation {
	t.Helper()
	past, ok := guest.ReadJSON[[]pastOperation](n, "zedkube history --output json")
	require.True(t, ok, n.Try(t, "zedkube history --output json").Output)
	return past
}

// boots counts those of the guest so far.
func boots(t *testing.T, n *guest.Node) int {
	t.Helper()
	count, ok := guest.ReadJSON[int](n, "wc -l </var/lib/boots")
	require.True(t, ok)
	return count
}
