package lab

import (
	"net"
	"path/filepath"

	"k8s.io/client-go/kubernetes"

	"github.com/zedkube/zedkube/tests/lab/internal/programs"
)

// ServiceIP is the address of the Service kubernetes, where pods look for the API.
const ServiceIP = "10.0.0.1"

// ControlPlane is the lab's control plane alone, with no model and no role for the agent.
type ControlPlane struct {
	// Dir holds the logs.
	Dir        string
	Kube       kubernetes.Interface
	Kubeconfig string // an administrator's file
	Kubectl    string // the program
}

// StartControlPlane runs one for real kubelets, with Kubernetes' default timings, until t ends.
// It listens on ServiceIP itself, so that the nodes need no kube-proxy. The caller's
// network namespace must have that address.
func StartControlPlane(t T) ControlPlane {
	t.Helper()
	l := newLab(t, Site{})
	l.startControlPlane(planeSettings{
		apiIP:    net.ParseIP(ServiceIP),
		apiPort:  443,
		apiFlags: []string{"--kubelet-preferred-address-types=InternalIP"},
		managerFlags: []string{
			"--controllers=" + workloadControllers + ",serviceaccount,serviceaccount-token,root-ca-cert-publisher,endpointslice,garbagecollector,podgc",
			"--service-account-private-key-file=" + filepath.Join(l.Dir, "api.key"), "--root-ca-file=" + filepath.Join(l.Dir, "api.crt"),
		},
	})
	return ControlPlane{Dir: l.Dir, Kube: l.Kube, Kubeconfig: filepath.Join(l.Dir, "admin.kubeconfig"), Kubectl: l.programs[programs.Kubectl]}
}
