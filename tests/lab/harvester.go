package lab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
)

const (
	harvesterNamespace = "harvester-system"
	// storedStrategyAnnotation is where Harvester keeps a VM's last run strategy other than Halted.
	storedStrategyAnnotation = "harvesterhci.io/vmRunStrategy"
)

// installHarvester adds the two rules of Harvester's webhook that a drain meets.
func (l *Lab) installHarvester() {
	l.createNamespace(harvesterNamespace)
	l.install(component{namespace: harvesterNamespace, name: harvesterWebhook, replicas: min(len(l.nodes), 3)})
	hook := webhook{domain: "harvesterhci.io", serves: func() bool { return l.serves(harvesterWebhook) }}
	l.serveValidation(hook, validation{match{corev1.SchemeGroupVersion.WithResource("nodes"), registrationv1.Update, notByModels},
		http.StatusBadRequest, l.refuseLastCordon})
	l.serveMutation(hook, mutation{match{virtv1.GroupVersion.WithResource("virtualmachines"), registrationv1.Update, notByModels},
		l.rewriteRunStrategy})
}

func (l *Lab) refuseLastCordon(request *admissionv1.AdmissionRequest) string {
	before, after := decodeUpdate[corev1.Node](l, request)
	cordons := after.Spec.Unschedulable && !before.Spec.Unschedulable
	otherIsFree := slices.ContainsFunc(l.nodeAPI.list(), func(n *corev1.Node) bool { return n.Name != after.Name && !n.Spec.Unschedulable })
	if cordons && !otherIsFree {
		return "can't enable maintenance mode or cordon on the last available node"
	}
	return ""
}

// rewriteRunStrategy gives a halted VM its stored strategy, whichever one it is started with.
func (l *Lab) rewriteRunStrategy(request *admissionv1.AdmissionRequest) []patchOperation {
	before, after := decodeUpdate[virtv1.VirtualMachine](l, request)
	if after.Spec.RunStrategy == nil || *after.Spec.RunStrategy == virtv1.RunStrategyHalted {
		return nil
	}
	if old, err := before.RunStrategy(); err != nil || old != virtv1.RunStrategyHalted {
		return nil
	}
	stored := cmp.Or(after.Annotations[storedStrategyAnnotation], string(virtv1.RunStrategyRerunOnFailure))
	return []patchOperation{{Op: "replace", Path: "/spec/runStrategy", Value: json.RawMessage(marshal(l, stored))}}
}

// storeRunStrategy is the part of Harvester's controller that keeps the annotation up to date.
func (l *Lab) storeRunStrategy(machine *virtv1.VirtualMachine, strategy virtv1.VirtualMachineRunStrategy) {
	if strategy == virtv1.RunStrategyHalted || machine.Annotations[storedStrategyAnnotation] == string(strategy) {
		return
	}
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "annotations": {%q: %q}}}`, machine.ResourceVersion, storedStrategyAnnotation, strategy)
	_, err := l.KubeVirt.VirtualMachines(Namespace).Patch(l.t.Context(), machine.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	l.failed(err)
}
