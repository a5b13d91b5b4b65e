package lab

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
)

// keptMigrations is how many finished migrations KubeVirt keeps for each VMI.
const keptMigrations = 5

// reportMigrations writes the status of the VM's migrations, and takes the finalizer from those that have ended.
func (k *kubevirtModel) reportMigrations(v *vm) {
	l := k.lab
	if v.migration != nil {
		k.reportMigration(v.migration)
	}
	for _, m := range v.finished {
		if m.released {
			continue
		}
		k.reportMigration(m)
		_, err := l.KubeVirt.VirtualMachineInstanceMigrations(Namespace).Patch(l.t.Context(), m.object.Name, types.MergePatchType,
			[]byte(noFinalizers), metav1.PatchOptions{})
		l.failed(err)
		m.released = true
	}
}

func (k *kubevirtModel) reportMigration(m *migration) {
	status := virtv1.VirtualMachineInstanceMigrationStatus{Phase: m.phase}
	addCondition := func(kind virtv1.VirtualMachineInstanceMigrationConditionType) {
		status.Conditions = append(status.Conditions, virtv1.VirtualMachineInstanceMigrationCondition{Type: kind, Status: corev1.ConditionTrue})
	}
	if m.overQuota {
		addCondition(virtv1.VirtualMachineInstanceMigrationRejectedByResourceQuota)
	}
	if !m.deletedAt.IsZero() {
		addCondition(virtv1.VirtualMachineInstanceMigrationAbortRequested)
	}
	if k.ended[m.object.UID] {
		status.MigrationState = m.state
	}
	want := marshal(k.lab, struct {
		Status virtv1.VirtualMachineInstanceMigrationStatus `json:"status"`
	}{status})
	patchChange(k.lab, k.lab.KubeVirt.VirtualMachineInstanceMigrations(Namespace), m.object.Name, &m.reported, want, "status")
}

// collectMigrations deletes the oldest finished migrations, each with the launcher that it has left behind,
// and all of them once the VMI is gone. If someone else deletes a migration, its launcher stays.
func (k *kubevirtModel) collectMigrations(v *vm) {
	l := k.lab
	v.finished = slices.DeleteFunc(v.finished, k.isDeleted)
	keep := choose(v.instance == nil, 0, keptMigrations)
	for len(v.finished) > keep {
		m := v.finished[0]
		v.finished = v.finished[1:]
		if m.state != nil {
			pod := choose(m.state.Failed, m.state.TargetPod, m.state.SourcePod)
			l.failed(l.Kube.CoreV1().Pods(Namespace).Delete(l.t.Context(), pod, metav1.DeleteOptions{}))
		}
		l.failed(l.KubeVirt.VirtualMachineInstanceMigrations(Namespace).Delete(l.t.Context(), m.object.Name,
			metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(m.object.UID))}))
	}
}
