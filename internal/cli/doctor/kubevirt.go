package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

func checkKubeVirt(ctx context.Context, s clients) []Check {
	const name = "KubeVirt"
	list, err := s.kubevirt.KubeVirts(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return []Check{pass(name, "it is not installed")}
	case err != nil:
		return []Check{unreadable(name, err)}
	case len(list.Items) == 0:
		return []Check{warn(name, "its kinds are served, but there is no KubeVirt object", "finish installing it, or remove its CRDs")}
	}
	kv := list.Items[0]
	return append([]Check{checkVersion(name, kv.Status.ObservedKubeVirtVersion, "1.1", "1.9")}, checkMigrationLimits(kv)...)
}

func checkMigrationLimits(kv virtv1.KubeVirt) (checks []Check) {
	const name = "KubeVirt settings"
	check := func(key string, limit *uint32) {
		if limit != nil && *limit == 0 {
			checks = append(checks, fail(name, key+" is 0, so no migration ever starts",
				fmt.Sprintf(`kubectl -n %s patch kubevirt %s --type merge -p '{"spec":{"configuration":{"migrations":{%q:null}}}}'`, kv.Namespace, kv.Name, key)))
		}
	}
	if m := kv.Spec.Configuration.MigrationConfiguration; m != nil {
		check("parallelMigrationsPerCluster", m.ParallelMigrationsPerCluster)
		check("parallelOutboundMigrationsPerNode", m.ParallelOutboundMigrationsPerNode)
	}
	if len(checks) == 0 {
		return []Check{pass(name, "its limits allow migrations")}
	}
	return checks
}

// checkVMDisks finds the VMs that cannot be live-migrated because a disk is
// ReadWriteOnce, which is what Longhorn's default StorageClass gives.
func checkVMDisks(ctx context.Context, s clients) (checks []Check) {
	const name = "VM disks"
	instances, err := s.kubevirt.VirtualMachineInstances(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	machines, machinesErr := s.kubevirt.VirtualMachines(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	nodes, nodesErr := s.core.Nodes().List(ctx, metav1.ListOptions{})
	if err := errors.Join(err, machinesErr, nodesErr); err != nil {
		return []Check{unreadable(name, err)}
	}
	if len(nodes.Items) < 2 {
		return nil // no VM could move, whatever its disks
	}
	policies := map[model.Ref]string{}
	for _, vm := range machines.Items {
		policies[kube.RefOf(&vm)] = vm.Annotations[model.DrainPolicyAnnotation]
	}
	for _, vmi := range instances.Items {
		claims := unsharedClaims(&vmi)
		if vmi.IsFinal() || vmi.IsMigratable() || len(claims) == 0 {
			continue
		}
		ref := kube.RefOf(&vmi)
		policy := strings.ToLower(strings.TrimSpace(cmp.Or(vmi.Annotations[model.DrainPolicyAnnotation], policies[ref])))
		if effect := effectOnDrain(policy, ptr.Deref(vmi.Spec.EvictionStrategy, "")); effect != "" {
			checks = append(checks, warn("VM "+ref.String(),
				fmt.Sprintf("a ReadWriteOnce disk (%s) keeps it from being live-migrated, so %s", strings.Join(claims, ", "), effect),
				`copy the disk to a ReadWriteMany claim; with Longhorn, that takes volumeMode: Block and a StorageClass with migratable: "true". `+
					"To accept a stop instead, annotate the VM "+model.DrainPolicyAnnotation+"=stop"))
		}
	}
	if len(checks) == 0 {
		return []Check{pass(name, "no VM is unexpectedly kept from moving by a ReadWriteOnce disk")}
	}
	return checks
}

// effectOnDrain says what comes of a VM that cannot move. It is empty where the
// VM would not be migrated even if it could be.
func effectOnDrain(policy string, strategy virtv1.EvictionStrategy) string {
	switch {
	case policy == "migrate", policy == "" && strategy == virtv1.EvictionStrategyLiveMigrate:
		return "it blocks each drain of its node"
	case policy == "" && strategy != virtv1.EvictionStrategyExternal:
		return "each drain of its node stops it"
	}
	return ""
}

// unsharedClaims names the claims of a VM's disks that only one node can mount.
// The claim of a persistent TPM or EFI state is not among the spec's volumes, and KubeVirt can copy it.
func unsharedClaims(vmi *virtv1.VirtualMachineInstance) (claims []string) {
	for _, status := range vmi.Status.VolumeStatus {
		claim := status.PersistentVolumeClaimInfo
		isDisk := slices.ContainsFunc(vmi.Spec.Volumes, func(v virtv1.Volume) bool { return v.Name == status.Name })
		if isDisk && claim != nil && len(claim.AccessModes) > 0 && !slices.Contains(claim.AccessModes, corev1.ReadWriteMany) {
			claims = append(claims, cmp.Or(claim.ClaimName, status.Name)) // before KubeVirt 1.3 the status names no claim
		}
	}
	return claims
}
