package order

import (
	"context"
	"encoding/json"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zedkube/zedkube/conf/crd"
	"github.com/zedkube/zedkube/internal/cluster/order/v1alpha1"
)

const (
	crdPath      = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/" + Resource + "." + Group
	fieldManager = "zedkube"
)

// ApplyCommand is how an administrator installs or upgrades the CRD, whoever has applied it before.
const ApplyCommand = "zedkube crd | kubectl apply --server-side --force-conflicts -f -"

// CRDState is how the cluster's CRD compares with this release's.
type CRDState int

// The states.
const (
	CRDCurrent CRDState = iota // the same, or newer
	CRDOutdated
	CRDMissing
)

// CheckCRD reads the cluster's CRD.
func (o *Orders) CheckCRD(ctx context.Context) (CRDState, error) {
	data, err := o.client.GetClient().Get().AbsPath(crdPath).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return CRDMissing, nil
	}
	if err != nil {
		return CRDCurrent, err
	}
	var installed metav1.PartialObjectMetadata
	if err := json.Unmarshal(data, &installed); err != nil {
		return CRDCurrent, err
	}
	revision, _ := strconv.Atoi(installed.Annotations[v1alpha1.RevisionAnnotation]) // none counts as the oldest
	if revision < v1alpha1.Revision {
		return CRDOutdated, nil
	}
	return CRDCurrent, nil
}

// ApplyCRD installs or upgrades the CRD. The API server takes a moment to serve a new one.
func (o *Orders) ApplyCRD(ctx context.Context) error {
	request := o.client.GetClient().Patch(types.ApplyPatchType).AbsPath(crdPath).Body([]byte(crd.NodeOperation()))
	return request.Param("fieldManager", fieldManager).Param("force", "true").Do(ctx).Error()
}
