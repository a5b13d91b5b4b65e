package doctor

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// longhornDriver is the only CSI driver whose replicas the agent counts.
const longhornDriver = "driver.longhorn.io"

// checkCSIDrivers names the drivers in use whose replicas no gate protects.
func checkCSIDrivers(ctx context.Context, s clients) (checks []Check) {
	const name = "CSI drivers"
	claims, claimsErr := s.core.PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	nodes, nodesErr := s.core.Nodes().List(ctx, metav1.ListOptions{})
	if err := errors.Join(claimsErr, nodesErr); err != nil {
		return []Check{unreadable(name, err)}
	}
	for _, driver := range sets.List(driversInUse(claims.Items, nodes.Items).Delete(longhornDriver)) {
		checks = append(checks, warn("CSI driver "+driver,
			"it has no replica gate: a drain waits for its volumes to detach, but not for their replicas to be healthy",
			"if it keeps data on these nodes, hold the drain while it is degraded; docs/holds.md shows how for Rook and for LINSTOR"))
	}
	if len(checks) == 0 {
		return []Check{pass(name, "none without a replica gate is in use")}
	}
	return checks
}

// driversInUse finds those that have provisioned a claim or attached a volume.
// The agent's role may not read PersistentVolumes, which would say it directly.
func driversInUse(claims []corev1.PersistentVolumeClaim, nodes []corev1.Node) sets.Set[string] {
	drivers := sets.New[string]()
	for _, claim := range claims {
		provisioner := claim.Annotations["volume.kubernetes.io/storage-provisioner"]
		// A CSI driver's name has no slash, unlike rancher.io/local-path.
		if claim.Status.Phase == corev1.ClaimBound && provisioner != "" && !strings.Contains(provisioner, "/") {
			drivers.Insert(provisioner)
		}
	}
	for _, node := range nodes {
		for _, volume := range node.Status.VolumesInUse {
			if driverAndHandle, isCSI := strings.CutPrefix(string(volume), "kubernetes.io/csi/"); isCSI {
				driver, _, _ := strings.Cut(driverAndHandle, "^")
				drivers.Insert(driver)
			}
		}
	}
	return drivers
}
