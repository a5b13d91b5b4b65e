package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/phrase"
)

// longhornDriver is the only CSI driver whose replicas the agent counts.
const longhornDriver = "driver.longhorn.io"

// checkCSIDrivers names the storage that no replica gate protects: local volumes, and the other drivers in use.
func checkCSIDrivers(ctx context.Context, s clients) (checks []Check) {
	const name = "CSI drivers"
	volumes, volumesErr := s.core.PersistentVolumes().List(ctx, metav1.ListOptions{})
	nodes, nodesErr := s.core.Nodes().List(ctx, metav1.ListOptions{})
	if err := errors.Join(volumesErr, nodesErr); err != nil {
		return []Check{unreadable(name, err)}
	}
	drivers, hosts, local := sets.New[string](), sets.New[string](), 0
	for _, volume := range volumes.Items {
		if node := kube.OnlyNodeOf(&volume, nodes.Items); node != "" {
			hosts.Insert(node)
			local++
		} else if csi := volume.Spec.CSI; csi != nil && csi.Driver != longhornDriver && volume.Spec.ClaimRef != nil {
			drivers.Insert(csi.Driver)
		}
	}
	for _, driver := range sets.List(drivers) {
		checks = append(checks, warn("CSI driver "+driver,
			"it has no replica gate: a drain waits for its volumes to detach, but not for their replicas to be healthy",
			"if it keeps data on these nodes, hold the drain while it is degraded; docs/holds.md shows how for Rook and for LINSTOR"))
	}
	if len(checks) == 0 {
		checks = append(checks, pass(name, "none without a replica gate is in use"))
	}
	if local > 0 && len(nodes.Items) > 1 {
		checks = append(checks, warn("local volumes",
			fmt.Sprintf("%s on one node only (%s): what uses one is down while that node is, and the node cannot retire",
				phrase.Count(local, "volume is", "volumes are"), strings.Join(sets.List(hosts), ", ")),
			"use replicated storage for what must not wait for a node; zedkube plan --all names each claim"))
	}
	return checks
}
