package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	virtv1 "kubevirt.io/api/core/v1"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestDrainWaitsForABackupASharedVolumeAndAnotherDriver(t *testing.T) {
	l := start(t, lab.Site{Agents: []string{"n3"},
		VMs:     []lab.VM{{Name: "office", Node: "n3"}},
		Volumes: []lab.Volume{{Name: "office", SharedFrom: "n3"}, {Name: "records", AttachedTo: "n1"}}})
	n3 := l.Node("n3")
	shareStays := func() bool { return len(l.ReadyPods("share-manager", "n3")) == 1 }

	t.Log("a backup reads from the copy on n3")
	l.StartBackup("records", "n3")
	detach := n3.AttachOtherVolume("scans")
	l.PauseMigrations(true)
	n3.OrderReboot()
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonBackupRunning, "records").Message, "40%")
	l.FinishBackup("records")

	t.Log("the share manager outlasts the other pods, until its VM has moved")
	l.AwaitMigration("office", virtv1.MigrationRunning)
	l.Await("the ordinary pods have left", func() bool { return len(l.Pods("csi-resizer", "n3")) == 0 })
	l.Hold("the share manager stays", time.Second, shareStays)
	l.PauseMigrations(false)
	l.Await("the share manager has left", func() bool { return !shareStays() })

	t.Log("only its VolumeAttachment shows the volume of another driver")
	n3.AwaitBlocker(ds.ReasonVolumeAttached, lab.OtherDriver+"^scans")
	n3.HoldUp(time.Second)
	detach()
	status := settled(l, n3, 1)
	assert.Empty(t, status.Warnings)
	assert.Zero(t, n3.API.Count(lab.On("", "/pods/backing-image-manager")), "Longhorn would only put it back")
}
