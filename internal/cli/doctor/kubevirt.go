package doctor

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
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
