package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func crowded(t *testing.T, vms ...string) *site {
	t.Helper()
	s := newSite(t)
	s.slow, s.startPhase = true, "Scheduling"
	for _, name := range vms {
		s.addVM(name)
	}
	for i := range 40 {
		s.addPod(fmt.Sprint("web-", i))
	}
	s.ask(ds.Reboot)
	return s
}

func (s *site) setMigrations(phase string) {
	for i := range s.Cluster.KubeVirt.Migrations {
		s.Cluster.KubeVirt.Migrations[i].Phase = phase
	}
	s.settle()
}

func TestEvictionsMakeWayForMigrations(t *testing.T) {
	t.Run("not without any", func(t *testing.T) {
		assert.Len(t, crowded(t).evicted(), 40)
	})
	t.Run("until the last has started", func(t *testing.T) {
		s := crowded(t, "a", "b")
		assert.Empty(t, s.evicted())
		s.setMigrations("Running")
		assert.Len(t, s.evicted(), 40)
	})
	t.Run("at a pace while others wait for a slot", func(t *testing.T) {
		s := crowded(t, "a", "b", "c")
		s.setMigrations("Running")
		s.pass(900 * time.Millisecond)
		assert.Len(t, s.evicted(), 20)
	})
	t.Run("not for long if they do not start", func(t *testing.T) {
		s := crowded(t, "a")
		s.pass(3 * time.Second)
		assert.Len(t, s.evicted(), 40)
	})
}

func TestAStandbyVolumeIsNotWaitedFor(t *testing.T) {
	s := newSite(t)
	s.addManager()
	v := s.addVolume("recovery", good("n1"), good("n2"), good(self))
	v.AttachedTo, v.Standby = []string{self}, true
	s.ask(ds.Reboot)
	s.wantRan(model.RunReboot)
	assert.Empty(t, s.evicted())
}
