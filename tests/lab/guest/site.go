package guest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/tests/lab"
)

const pollInterval = time.Second // most polls run a command, which costs an emulated guest dearly

// patience is how long a wait may take: $LAB_PATIENCE, or long enough for an emulated guest on a busy machine.
func patience() time.Duration {
	fromEnvironment, _ := time.ParseDuration(os.Getenv("LAB_PATIENCE")) // 0 if unset
	return cmp.Or(fromEnvironment, 6*time.Minute)
}

// Site is a control plane and its guests. They all use the same addresses, so only one site runs at a time.
//
// Methods take the running test, so that the subtests of one test can share a site.
type Site struct {
	lab.ControlPlane
	Kit   Kit
	Nodes []*Node

	t     *testing.T // owns the site
	began time.Time
}

// Start boots one guest of each system, named n1, n2 and so on, and returns once their Nodes are Ready.
// zedkube is not installed. The site is taken down when t ends.
func Start(t *testing.T, systems ...OS) *Site {
	t.Helper()
	return start(t, systems, func(*Node) {})
}

// StartWithSlots is Start for guests that boot through GRUB, from one of two slots that RAUC can update.
func StartWithSlots(t *testing.T, systems ...OS) *Site {
	t.Helper()
	return start(t, systems, (*Node).addSlots)
}

func start(t *testing.T, systems []OS, equip func(*Node)) *Site {
	t.Helper()
	kit, err := preparedKit()
	require.NoError(t, err)
	s := &Site{Kit: kit, t: t, began: time.Now()}
	s.addBridge()
	s.ControlPlane = lab.StartControlPlane(t)
	t.Cleanup(s.keepLogsOfFailure)
	for i, system := range systems {
		n := s.addNode(i+1, system)
		s.Nodes = append(s.Nodes, n)
		equip(n)
		n.PowerOn(t)
	}
	s.OnEach(t, func(n *Node) {
		n.join(t)
		n.AwaitReady(t)
	})
	return s
}

// OnEach runs the function for all nodes side by side. If it fails for one, the test ends once the others are done.
func (s *Site) OnEach(t *testing.T, run func(*Node)) {
	t.Helper()
	var all sync.WaitGroup
	for _, n := range s.Nodes {
		all.Go(func() { run(n) })
	}
	all.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

// Await waits until the condition holds. If it does not in time, the test ends with the state of each node.
func (s *Site) Await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience())
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("not within %s: %s%s", patience(), what, s.describe())
		}
		time.Sleep(pollInterval)
	}
	t.Logf("%4.0fs %s", time.Since(s.began).Seconds(), what)
}

// Try runs a program on this machine, as the cluster's administrator.
func (s *Site) Try(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience())
	defer cancel()
	// HOME keeps the caches of kubectl and Helm out of the user's own.
	return output(ctx, s.Kit.Project, append([]string{"env", "KUBECONFIG=" + s.Kubeconfig, "HOME=" + s.Dir}, args...)...)
}

// Run is Try for a program that must succeed.
func (s *Site) Run(t *testing.T, args ...string) string {
	t.Helper()
	out, err := s.Try(args...)
	if err != nil {
		t.Fatalf("%v%s", err, s.describe())
	}
	return out
}

func (s *Site) describe() string {
	var text strings.Builder
	for _, n := range s.Nodes {
		result, err := n.exec(time.Minute, "cat /run/zedkube/DrainStatus/global.json; echo; cat /var/lib/zedkube/record-2.json; journalctl --lines 20 --unit zedkube; journalctl --lines 10 | cut -c -300", nil)
		if err != nil {
			result.Output = err.Error()
		}
		if n.qemu != nil && n.qemu.hasEnded() && n.qemu.err != nil {
			result.Output = n.qemu.err.Error()
		}
		fmt.Fprintf(&text, "\n--- %s: %s", n.Name, result.Output)
	}
	return text.String()
}

// keepLogsOfFailure copies the consoles and the control plane's logs to bin/nodes-logs. The rest, with the disks, is thrown away.
func (s *Site) keepLogsOfFailure() {
	if !s.t.Failed() {
		return
	}
	kept := filepath.Join(s.Kit.Project, "bin", "nodes-logs", s.t.Name())
	require.NoError(s.t, os.MkdirAll(kept, 0o755))
	logs, _ := filepath.Glob(filepath.Join(s.Dir, "*.log"))
	s.Run(s.t, append([]string{"cp", "--target-directory", kept}, logs...)...)
	s.t.Logf("the logs are kept in %s", kept)
}
