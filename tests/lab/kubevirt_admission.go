package lab

import (
	"encoding/json"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
)

// invalidSpec is what virt-api says of a VM that uses a feature which has since been switched off.
const invalidSpec = "Host Devices feature gate is not enabled in kubevirt-config"

// serveAdmission answers as virt-api does.
func (k *kubevirtModel) serveAdmission() {
	hook := webhook{domain: "kubevirt.io", serves: k.apiServes}
	evictions := match{corev1.SchemeGroupVersion.WithResource("pods/eviction"), registrationv1.Create,
		fmt.Sprintf("request.name.startsWith(%q)", launcherPrefix)}
	migrations := match{virtv1.GroupVersion.WithResource("virtualmachineinstancemigrations"), registrationv1.Create, notByModels}
	instances := match{virtv1.GroupVersion.WithResource("virtualmachineinstances"), registrationv1.Create, notByModels}
	machines := match{virtv1.GroupVersion.WithResource("virtualmachines"), registrationv1.Update, notByModels}
	k.lab.serveMutation(hook, mutation{migrations, k.mutateMigration})
	k.lab.serveValidation(hook,
		validation{evictions, http.StatusTooManyRequests, k.refuseEviction},
		validation{migrations, http.StatusBadRequest, decoded(k.refuseMigration)},
		validation{instances, http.StatusUnprocessableEntity, decoded(k.refuseInstance)},
		validation{machines, http.StatusUnprocessableEntity, decoded(k.refuseMachine)},
	)
}

func (k *kubevirtModel) mutateMigration(request *admissionv1.AdmissionRequest) []patchOperation {
	var m migrationObject
	k.lab.failed(json.Unmarshal(request.Object.Raw, &m))
	addMigrationDefaults(&m)
	return []patchOperation{{Op: "replace", Path: "/metadata", Value: marshal(k.lab, m.ObjectMeta)}}
}

func addMigrationDefaults(m *migrationObject) {
	metav1.SetMetaDataLabel(&m.ObjectMeta, virtv1.MigrationSelectorLabel, m.Spec.VMIName)
	m.Finalizers = append(m.Finalizers, virtv1.VirtualMachineInstanceMigrationFinalizer)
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

func (k *kubevirtModel) refuseInstance(vmi *virtv1.VirtualMachineInstance) string {
	for _, label := range []string{virtv1.CreatedByLabel, virtv1.MigrationJobLabel, virtv1.NodeNameLabel,
		virtv1.MigrationTargetNodeNameLabel, virtv1.NodeSchedulable, virtv1.InstallStrategyLabel} {
		if _, set := vmi.Labels[label]; set {
			return "creation of the following reserved kubevirt.io/ labels on a VMI object is prohibited: " + label
		}
	}
	return k.refuseSpec(vmi.Name)
}

// refuseMachine rejects a VM that sets both spec.running and a run strategy.
func (k *kubevirtModel) refuseMachine(machine *virtv1.VirtualMachine) string {
	if _, err := machine.RunStrategy(); err != nil {
		return err.Error()
	}
	return k.refuseSpec(machine.Name)
}

// refuseSpec judges the whole spec, however little of it the request changes.
func (k *kubevirtModel) refuseSpec(name string) string {
	if v := k.vm(name); v != nil && v.Invalid {
		return invalidSpec
	}
	return ""
}
