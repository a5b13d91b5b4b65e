package doctor

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zedkube/zedkube/internal/cluster/order"
)

// checkOrders says whether NodeOperations can be made.
func checkOrders(ctx context.Context, s clients) []Check {
	const name = "NodeOperation"
	const fix = "as an administrator, run: " + order.ApplyCommand
	// Discovery is open to every user, unlike the CRD itself.
	err := s.core.RESTClient().Get().AbsPath("/apis", order.Group).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return []Check{warn(name, "its CRD is not installed, so nothing can be ordered with --node, --selector or --all", fix)}
	}
	if err != nil {
		return []Check{unreadable(name, err)}
	}
	switch state, err := s.orders.CheckCRD(ctx); {
	case apierrors.IsForbidden(err):
		return []Check{pass(name, "its CRD is installed; these credentials may not read its revision")}
	case err != nil:
		return []Check{unreadable(name, err)}
	case state != order.CRDCurrent:
		return []Check{warn(name, "its CRD is older than this release's, so the API server may drop or refuse newer fields", fix)}
	}
	return []Check{pass(name, "its CRD is installed")}
}
