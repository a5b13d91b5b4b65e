package lab

import (
	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// backup is read from one copy of an attached volume, through the volume's engine.
type backup struct {
	from   string
	object lastWritten
}

// StartBackup starts a backup of an attached volume from its copy on the node. It runs until FinishBackup.
func (l *Lab) StartBackup(name, node string) {
	l.t.Helper()
	defer l.lockAndWake()()
	v := l.mustVolume(name)
	v.backup = &backup{from: node}
	l.storage.reportBackup(v, longhorn.BackupStateInProgress)
}

// FinishBackup completes the volume's backup, if that still runs.
func (l *Lab) FinishBackup(name string) {
	l.t.Helper()
	defer l.lockAndWake()()
	l.storage.endBackup(l.mustVolume(name), longhorn.BackupStateCompleted)
}

// stepBackup fails a backup that has lost its copy or its engine.
func (s *longhornModel) stepBackup(v *volume) {
	if v.backup != nil && (v.attached == "" || !s.runsInstances(v.backup.from)) {
		s.lab.harm(BackupCut, v.Name)
		s.endBackup(v, longhorn.BackupStateError)
	}
}

func (s *longhornModel) endBackup(v *volume, state longhorn.BackupState) {
	if v.backup != nil {
		s.reportBackup(v, state)
		v.backup = nil
	}
}

// reportBackup names the volume only by a label, since Longhorn fills in status.volumeName after the backup.
func (s *longhornModel) reportBackup(v *volume, state longhorn.BackupState) {
	put(s.lab, &v.backup.object, s.lab.Longhorn.Backups(LonghornNamespace), &longhorn.Backup{
		ObjectMeta: metav1.ObjectMeta{Name: "backup-" + v.Name, Labels: map[string]string{"backup-volume": v.Name}},
		Spec:       longhorn.BackupSpec{SnapshotName: "nightly", BackupMode: longhorn.BackupModeIncremental, BackupBlockSize: 2 << 20},
		Status: longhorn.BackupStatus{OwnerID: v.attached, State: state, ReplicaAddress: "tcp://" + s.replicaAddress(v.backup.from),
			Progress: choose(state == longhorn.BackupStateCompleted, 100, 40)},
	})
}
