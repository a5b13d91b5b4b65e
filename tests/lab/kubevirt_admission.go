package lab

import (
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	virtv1 "kubevirt.io/api/core/v1"
)

const launcherPrefix = "virt-launcher-"

// serveAdmission answers as virt-api v1.6 does.
func (k *kubevirtModel) serveAdmission() {
	k.lab.serveWebhook("kubevirt.io", &k.webhookDown,
		admission{corev1.SchemeGroupVersion.WithResource("pods/eviction"), registrationv1.Create,
			fmt.Sprintf("request.name.startsWith(%q)", launcherPrefix), http.StatusTooManyRequests, k.refuseEviction},
		admission{virtv1.GroupVersion.WithResource("virtualmachineinstancemigrations"), registrationv1.Create,
			notByModels, http.StatusBadRequest, decoded(k.refuseMigration)},
		admission{virtv1.GroupVersion.WithResource("virtualmachineinstances"), registrationv1.Create,
			notByModels, http.StatusUnprocessableEntity, decoded(refuseInstance)},
		admission{virtv1.GroupVersion.WithResource("virtualmachines"), registrationv1.Update,
			notByModels, http.StatusUnprocessableEntity, decoded(refuseMachine)},
	)
}

func (k *kubevirtModel) refuseEviction(request *admissionv1.AdmissionRequest) string {
	pod := k.lab.pods.get(request.Namespace, request.Name)
	if pod == nil || finished(pod) {
		return ""
	}
	v := k.vm(pod.Annotations[virtv1.DomainAnnotation])
	switch {
	case v == nil:
		return "kubevirt failed getting the vmi"
	case v.Strategy == virtv1.EvictionStrategyNone, v.Strategy == virtv1.EvictionStrategyLiveMigrateIfPossible && v.HostDevice:
		return ""
	case v.Strategy == virtv1.EvictionStrategyLiveMigrate && v.HostDevice:
		return fmt.Sprintf("VMI %s is configured with an eviction strategy but is not live-migratable", v.Name)
	case v.now.Evacuating:
		return "Evacuation in progress: " + v.Name
	case pod.Spec.NodeName != v.now.Node:
		return "Eviction request for target Pod"
	default:
		v.now.Evacuating = request.DryRun == nil || !*request.DryRun
		return "Eviction triggered evacuation of VMI " + v.Name
	}
}

func (k *kubevirtModel) refuseMigration(m *migrationObject) string {
	v := k.vm(m.Spec.VMIName)
	switch {
	case v == nil || v.instance == nil:
		return "the VMI does not exist"
	case v.instance.final():
		return "Cannot migrate VMI in finalized state."
	case v.HostDevice:
		return "Cannot migrate VMI, Reason: " + virtv1.VirtualMachineInstanceReasonHostDeviceNotMigratable
	case v.migration != nil:
		return "in-flight migration detected"
	default:
		return ""
	}
}

func refuseInstance(vmi *virtv1.VirtualMachineInstance) string {
	for _, label := range []string{virtv1.CreatedByLabel, virtv1.MigrationJobLabel, virtv1.NodeNameLabel,
		virtv1.MigrationTargetNodeNameLabel, virtv1.NodeSchedulable, virtv1.InstallStrategyLabel} {
		if _, set := vmi.Labels[label]; set {
			return "creation of the following reserved kubevirt.io/ labels on a VMI object is prohibited: " + label
		}
	}
	return ""
}

// refuseMachine rejects a VM that sets both spec.running and a run strategy.
func refuseMachine(machine *virtv1.VirtualMachine) string {
	if _, err := machine.RunStrategy(); err != nil {
		return err.Error()
	}
	return ""
}
