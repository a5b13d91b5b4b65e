package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestLastCopyPolicy(t *testing.T) {
	policy := func(config model.LastCopy, annotation string) func(*site) {
		return func(s *site) { s.Config.LastCopy, s.volume("db").Policy = config, annotation }
	}
	checkReboots(t, func(s *site) { s.addVolume("db", good(self)); s.addPod("web", "db") }, []scenario{
		{"wait", policy("wait", ""), "db LastCopy"},
		{"copy", policy("copy", ""), "db Copying"},
		{"allow", policy("allow", ""), ""},
		{"the annotation allows", policy("wait", "allow"), ""},
		{"the annotation copies", policy("allow", " Copy "), "db Copying"},
		{"the annotation waits", policy("allow", "wait"), "db LastCopy"},
		{"a misspelt annotation blocks", policy("allow", "alow"), "db LastCopy"},
	})
}

func TestWhenNoCopyCanBeMade(t *testing.T) {
	checkReboots(t, func(s *site) { s.addVolume("db", good(self)).Policy = "copy" }, []scenario{
		{"strict-local", func(s *site) { s.volume("db").StrictLocal = true }, "db CopyImpossible"},
		{"detached, in an old Longhorn", func(s *site) { detach(s.volume("db")); s.Cluster.Longhorn.OfflineRebuild = false }, "db CopyImpossible"},
		{"rebuilding is off", func(s *site) { s.Cluster.Longhorn.NoRebuilds = true }, "db CopyImpossible"},
		{"it fits nowhere", func(s *site) { s.volume("db").Size = 1000 }, "db CopyImpossible"},
		{"a peer's change is not undone", func(s *site) { s.volume("db").Mark = &model.CopyMark{Node: "n1", NumberOfReplicas: 1} }, "db CopyImpossible"},
	})
}

func TestCopyIsNotStartedWhenItCannotReachTheMinimum(t *testing.T) {
	s := newSite(t)
	s.Config.MinPeerCopies, s.node("n2").Unschedulable = 2, true
	s.addVolume("db", good(self)).Policy = "copy"
	s.ask(ds.Reboot)
	s.wantUndisturbed("db CopyImpossible")
}

// copying is a site whose sole copy of db is being copied to n1.
func copying(t *testing.T) (*site, *model.Volume) {
	t.Helper()
	s := newSite(t)
	v := s.addVolume("db", good(self))
	v.Policy = "copy"
	s.ask(ds.Reboot)
	require.Equal(t, 2, v.NumberOfReplicas)
	require.NotNil(t, all[model.SetReplicas](s)[0].Mark, "the change is recorded with it")
	v.Replicas = append(v.Replicas, rebuilding("n1", 10))
	s.restart()
	s.settle()
	s.want("db RebuildInProgress")
	require.Equal(t, 2, v.NumberOfReplicas, "a restart adds no further copy")
	return s, v
}

func TestTheExtraCopyGoesOnlyWhenTheOriginalIsWholeAgain(t *testing.T) {
	s, v := copying(t)
	v.Replicas[1] = good("n1")
	s.settle()
	s.wantRan(model.RunReboot)

	v.Replicas[0] = failed(self)
	s.boot()
	s.want("db RebuildDue")
	require.Len(t, v.Replicas, 2)

	v.Replicas[0] = good(self)
	s.settle()
	s.wantClean(ds.Idle)
	require.Equal(t, 1, v.NumberOfReplicas)
	require.Equal(t, []model.Replica{good(self)}, v.Replicas)
}

func TestTheExtraCopyStaysIfTheOriginalIsLost(t *testing.T) {
	s, v := copying(t)
	v.Replicas[1] = good("n1")
	s.settle()
	v.Replicas[0] = failed(self)
	s.boot()
	s.pass(time.Hour)
	s.wantClean(ds.Idle)
	require.Contains(t, v.Replicas, good("n1"))
	require.Equal(t, 1, v.NumberOfReplicas)
}

func TestCancellingUndoesACopy(t *testing.T) {
	s, v := copying(t)
	s.cancel()
	s.wantClean(ds.Idle)
	require.Equal(t, 1, v.NumberOfReplicas)
	require.Equal(t, []model.Replica{good(self)}, v.Replicas)
}

func TestADetachedVolumeIsCopiedByOfflineRebuilding(t *testing.T) {
	for _, before := range []string{"ignored", "disabled", "enabled"} {
		t.Run(before, func(t *testing.T) {
			s := newSite(t)
			v := s.addVolume("db", good(self))
			v.Policy, v.OfflineRebuilding = "copy", before
			detach(v)
			s.ask(ds.Reboot)
			require.Equal(t, "enabled", v.OfflineRebuilding)
			require.Equal(t, 2, v.NumberOfReplicas)
			s.cancel()
			s.wantClean(ds.Idle)
			require.Equal(t, before, v.OfflineRebuilding)
			require.Equal(t, 1, v.NumberOfReplicas)
		})
	}
}

func TestAllowStopsTheUsersFirst(t *testing.T) {
	checkReboots(t, func(s *site) { s.addVolume("db", good(self)).Policy = "allow"; s.addManager() }, []scenario{
		{"detached", func(s *site) { detach(s.volume("db")) }, ""},
		{"strict-local", func(s *site) { s.volume("db").StrictLocal = true; s.addPod("web", "db") }, ""},
		{"a VM here", func(s *site) { s.addVM("vm", "db") }, ""},
		{"a VM that blocks", func(s *site) { s.addVM("vm", "db").Policy = "block" }, "vm CannotMove"},
		{"an unknown user on a peer", func(*site) {}, "db VolumeAttached"},
		{"one pod of several in a StatefulSet", func(s *site) {
			s.addPod("web", "db")
			s.volume("db").Workloads = []model.Workload{{Ref: ref("web"), Kind: "StatefulSet", Replicas: 3}}
		}, "db VolumeAttached"},
	})
}

func TestAllowRestoresTheUsersAfterTheBoot(t *testing.T) {
	s := newSite(t)
	s.Config.LastCopy = model.LastCopyAllow
	web := model.Workload{Ref: ref("web"), Kind: "ReplicaSet", Replicas: 2}
	s.addVolume("files", good(self)).Workloads = []model.Workload{web}
	s.addPod("web", "files")
	s.addVolume("disk", good(self))
	s.addVM("vm", "disk").Node = "n1"
	require.ElementsMatch(t, []string{"files VolumeGoesOffline", "disk VolumeGoesOffline"}, names(s.foresee().Warnings))
	s.ask(ds.Reboot)
	s.wantRan(model.RunReboot)
	require.Nil(t, s.vm("vm"), "a VM on a peer stops too")
	require.Empty(t, s.migrated())

	s.boot()
	s.wantClean(ds.Idle)
	require.NotNil(t, s.vm("vm"))
	require.Equal(t, []model.Scale{{Workload: web, From: 2}, {Workload: web, To: 2}}, all[model.Scale](s))
}
