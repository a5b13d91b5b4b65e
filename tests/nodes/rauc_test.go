//go:build nodes

package nodes

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/source/controller/controllertest"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
	"github.com/zedkube/zedkube/tests/lab/guest"
)

func TestRAUC(t *testing.T) {
	s := startWithRAUC(t)
	steps(t, []step{
		{"FromTheControllerToAConfirmedSlot", s.goodBundle},
		{"BrokenKubelet", s.brokenKubelet},
		{"Unbootable", s.unbootable},
	})
}

// raucSite has guests with two slots, a controller that they are enrolled with, and a server of bundles.
type raucSite struct {
	site
	controller lab.Controller
	bundlesURL string
}

func startWithRAUC(t *testing.T) raucSite {
	s := raucSite{site: startSite(t, guest.StartWithSlots)}
	s.controller = lab.StartController(t, controllertest.Adam, guest.HostIP+":0")
	s.bundlesURL = serveFolder(t, s.Kit.Slots)
	s.OnEach(t, func(n *guest.Node) {
		for name, content := range s.controller.Files() {
			n.WriteFile(t, "/etc/zedkube/"+name, string(content))
		}
		settings := fmt.Sprintf("update: {updater: rauc}\nimages: {sources: [%q]}\n", s.bundlesURL)
		s.setUpAgent(t, n, settings+s.controller.Admit(n.Name, s.controller.URL(), "/etc/zedkube"))
		s.awaitReport(t, n, "runs 1.0", func(r controllertest.Report) bool { return r.State == "ONLINE" && r.Version("1.0").Activated })
	})
	s.awaitRest(t)
	return s
}

// serveFolder returns the folder's URL for the guests.
func serveFolder(t *testing.T, dir string) string {
	listener, err := net.Listen("tcp", guest.HostIP+":0")
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.FileServer(http.Dir(dir))}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL + "/"
}

func (s raucSite) goodBundle(t *testing.T) {
	const version = string(guest.GoodBundle)
	before := s.bootedSlots(t)
	s.order(t, guest.GoodBundle)
	for _, n := range s.Nodes {
		s.awaitReport(t, n, "has confirmed "+version, func(r controllertest.Report) bool { return r.Confirms(version) })
	}
	s.awaitRest(t)

	for _, n := range s.Nodes {
		now := bootedSlot(t, n)
		assert.Equal(t, slot{Name: "B", Version: version, IsGood: true, IsNext: true, Boots: before[n].Boots + 1}, now, n.Name)
		assert.Equal(t, "UPDATE", s.controller.LastReport(n.Name).BootReason)
		assert.True(t, slices.ContainsFunc(s.controller.Downloads(n.Name), func(d controllertest.Download) bool { return d.State == "LOADED" }))
		for _, stage := range []string{"UPDATE_DEFERRED", "UPDATE_TESTING"} {
			assert.True(t, slices.ContainsFunc(s.controller.Reports(n.Name), func(r controllertest.Report) bool { return r.Version(version).SubStatus == stage }),
				"%s has not reported %s", n.Name, stage)
		}
		assert.Empty(t, n.Run(t, "find /var/lib/zedkube -name '*.raucb'"))
	}
}

// brokenKubelet boots, and its agent rolls it back.
func (s raucSite) brokenKubelet(t *testing.T) {
	const version = string(guest.BrokenKubeletBundle)
	for _, n := range s.Nodes {
		n.Run(t, "sed -i 's/updater: rauc/&, trialTimeout: 20s/' /etc/zedkube/zedkube.yaml; sync")
	}
	before := s.bootedSlots(t)
	s.order(t, guest.BrokenKubeletBundle)
	first := s.awaitHaltedRoll(t, version, before, 2)

	assert.Equal(t, ds.UpdateRolledBack, status(first).OS.State)
	assert.Contains(t, first.Run(t, "journalctl --boot -1 --unit kubelet"), "Failed with result")
	s.awaitReport(t, first, "has fallen back", func(r controllertest.Report) bool {
		return r.BootReason == "FALLBACK" && r.Version(version).Status == "FAILED"
	})
}

// unbootable never starts an agent, so GRUB goes back. An operator orders it.
func (s raucSite) unbootable(t *testing.T) {
	const version = string(guest.UnbootableBundle)
	before := s.bootedSlots(t)
	image := s.image(t, guest.UnbootableBundle)
	output, err := s.Try(s.Kit.Zedkube, "update", "--all", "--yes", "--to", version, "--image", image.URL, "--sha256", image.SHA256, "--kubeconfig", s.Kubeconfig)
	require.Error(t, err, output)
	first := s.awaitHaltedRoll(t, version, before, 1)
	assert.Contains(t, output, fmt.Sprintf("the update has failed on %s: the node has come back on %q", first.Name, before[first].Version))
}

// awaitHaltedRoll returns the node on which the version has failed, once that is back at work after so many boots.
// Both nodes must then be on their old slots, and the other must not have booted.
func (s raucSite) awaitHaltedRoll(t *testing.T, version string, before map[*guest.Node]slot, boots int) (first *guest.Node) {
	t.Helper()
	var second *guest.Node
	s.Await(t, "one node is back at work without "+version, func() bool {
		for i, n := range s.Nodes {
			first, second = n, s.Nodes[1-i]
			if published := status(n); published.Phase == ds.Failed && published.OS != nil && published.OS.Wanted == version && !published.HasTurn {
				return true
			}
		}
		return false
	})
	s.awaitBlocker(t, second, version)
	assert.Equal(t, ds.Blocked, status(second).Phase)
	assert.Equal(t, before[second], bootedSlot(t, second))

	want := before[first]
	want.Boots += boots
	assert.Equal(t, want, bootedSlot(t, first))
	for _, n := range s.Nodes {
		n.AwaitReady(t)
		assert.False(t, n.Object().Spec.Unschedulable, n.Name)
	}
	return first
}

// order has the controller name the bundle's version for every node.
func (s raucSite) order(t *testing.T, bundle guest.Bundle) {
	image := s.image(t, bundle)
	for _, n := range s.Nodes {
		s.controller.OrderUpdate(n.Name, string(bundle), image)
	}
}

func (s raucSite) image(t *testing.T, bundle guest.Bundle) controllertest.Image {
	content, err := os.ReadFile(filepath.Join(s.Kit.Slots, bundle.File()))
	require.NoError(t, err)
	return controllertest.Image{URL: s.bundlesURL + bundle.File(), SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
}

func (s raucSite) awaitReport(t *testing.T, n *guest.Node, what string, holds func(controllertest.Report) bool) {
	t.Helper()
	s.Await(t, "the controller hears that "+n.Name+" "+what, func() bool { return holds(s.controller.LastReport(n.Name)) })
}
