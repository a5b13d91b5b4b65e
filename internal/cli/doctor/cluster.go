package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	lhclient "github.com/longhorn/longhorn-manager/k8s/pkg/client/clientset/versioned/typed/longhorn/v1beta2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	virtclient "kubevirt.io/client-go/kubevirt/typed/core/v1"

	"github.com/zedkube/zedkube/internal/cli/localnode"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

const oldestKubernetes = "1.28"

// clients reach the cluster that is being examined.
type clients struct {
	cfg        config.Config
	rules      model.Config
	connection *kube.Connection
	client     *cluster.Client
	orders     *order.Orders
	core       *coreclient.CoreV1Client
	apps       *appsclient.AppsV1Client
	auth       *authorizationclient.AuthorizationV1Client
	identity   *authenticationclient.AuthenticationV1Client
	leases     *coordinationclient.CoordinationV1Client
	kubevirt   *virtclient.KubevirtV1Client
	longhorn   *lhclient.LonghornV1beta2Client
}

func newClients(cfg config.Config, c *kube.Connection) (clients, error) {
	s := clients{cfg: cfg, rules: cfg.Rules(), connection: c}
	var errs [9]error
	s.client, errs[0] = cluster.New(cfg)
	s.orders, errs[1] = order.New(c)
	s.core, errs[2] = coreclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.apps, errs[3] = appsclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.auth, errs[4] = authorizationclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.identity, errs[5] = authenticationclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.leases, errs[6] = coordinationclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.kubevirt, errs[7] = virtclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.longhorn, errs[8] = lhclient.NewForConfigAndClient(c.Config(), c.HTTP())
	return s, errors.Join(errs[:]...)
}

func checkCluster(ctx context.Context, cfg config.Config) []Check {
	const name = "API"
	const consequence = "; the cluster's other checks need it"
	connection := kube.NewConnection(cfg.Kubeconfig)
	source, sourceErr := connection.Source()
	s, clientErr := newClients(cfg, connection)
	if err := errors.Join(sourceErr, clientErr); err != nil {
		return []Check{fail(name, err.Error(), "set the key kubeconfig to a file that this user can read"+consequence)}
	}
	serverVersion, err := s.serverVersion(ctx)
	if err != nil {
		const fix = "check that the API server runs, and that the address and credentials are current"
		return []Check{fail(name, "with "+source+": "+kube.Explain(err), fix+consequence)}
	}
	checks := []Check{pass(name, "it answers, with "+source), checkVersion("Kubernetes", serverVersion, oldestKubernetes, "")}
	if cfg.Kubeconfig == "" && !kube.FoundByAService(source) {
		checks = append(checks, warn("kubeconfig", "this shell's $KUBECONFIG or $HOME leads to "+source+", which a systemd service would not find",
			"set the key kubeconfig to that file"))
	}
	return append(checks, runConcurrently(ctx, s,
		checkPermissions, checkGrants, checkConfinement,
		checkNode, checkPeers, checkOrders, checkRollouts, checkKubeVirt, checkVMDisks, checkLonghorn, checkCSIDrivers)...)
}

func (s clients) serverVersion(ctx context.Context) (string, error) {
	answer := s.core.RESTClient().Get().AbsPath("/version").Do(ctx)
	if err := answer.Error(); err != nil {
		return "", err
	}
	data, _ := answer.Raw() // its error has been checked
	var info apiversion.Info
	err := json.Unmarshal(data, &info)
	return info.GitVersion, err
}

func unreadable(name string, err error) Check {
	return fail(name, kube.Explain(err), "check the permissions; the agent takes what it cannot read for unsafe")
}

// checkNode makes sure that the agent would drain this host, and no other.
func checkNode(ctx context.Context, s clients) []Check {
	const name = "node"
	nodeName, err := localnode.Name(ctx, s.cfg, s.client)
	if err != nil {
		return []Check{unreadable(name, err)}
	}
	nodes, err := s.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return []Check{unreadable(name, err)}
	}
	hostBootID, bootErr := host.BootID(s.cfg.BootIDFile) // checkBootID reports an error
	var named, thisHost *corev1.Node
	for i, node := range nodes.Items {
		if node.Name == nodeName {
			named = &nodes.Items[i]
		}
		if bootErr == nil && node.Status.NodeInfo.BootID == hostBootID {
			thisHost = &nodes.Items[i]
		}
	}

	problem := fmt.Sprintf("the cluster has no Node %q", nodeName)
	fix := "set the key node to this host's name in kubectl get nodes"
	switch {
	case named == nil:
	case bootErr != nil:
		return []Check{pass(name, "the cluster has the Node "+nodeName)}
	case named.Status.NodeInfo.BootID == hostBootID:
		return []Check{pass(name, "this host is the Node "+nodeName)}
	default:
		problem = fmt.Sprintf("the Node %s has the boot ID %q, but this host has %q", nodeName, named.Status.NodeInfo.BootID, hostBootID)
		fix = "if the host has just booted, wait for its kubelet; otherwise correct the key node, kubeconfig or bootIDFile"
	}
	if thisHost != nil {
		problem += "; the Node with this host's boot ID is " + thisHost.Name
		fix = "set the key node to " + thisHost.Name
	}
	return []Check{fail(name, problem, fix)}
}

func checkRollouts(ctx context.Context, s clients) (checks []Check) {
	for _, r := range s.cfg.Rollouts {
		name := "rollout " + r.Namespace + "/" + r.DaemonSet
		// The agent's role may list, but not get.
		sets, err := s.apps.DaemonSets(r.Namespace).List(ctx, metav1.ListOptions{FieldSelector: kube.Named(r.DaemonSet).FieldSelector})
		switch {
		case err != nil:
			checks = append(checks, unreadable(name, err))
		case len(sets.Items) == 0:
			checks = append(checks, fail(name, "there is no such DaemonSet", "correct its namespace and name under rollouts"))
		case sets.Items[0].Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType:
			checks = append(checks, fail(name, "its updateStrategy is not OnDelete, so Kubernetes restarts its pods without a drain",
				fmt.Sprintf(`kubectl -n %s patch daemonset %s -p '{"spec":{"updateStrategy":{"type":"OnDelete"}}}'`, r.Namespace, r.DaemonSet)))
		default:
			checks = append(checks, pass(name, "its updateStrategy is OnDelete"))
		}
	}
	return checks
}

// checkVersion compares found with oldest in full, and with newest by its minor
// version only. An empty newest sets no upper limit.
func checkVersion(name, found, oldest, newest string) Check {
	supported := oldest + " and later"
	if newest != "" {
		supported = oldest + " to " + newest
	}
	v, err := version.ParseGeneric(found)
	if err != nil {
		return warn(name, fmt.Sprintf("its version %q is not understood", found), "make sure that it is among "+supported)
	}
	if !v.AtLeast(version.MustParseGeneric(oldest)) {
		return fail(name, fmt.Sprintf("%s is too old; zedkube supports %s", found, supported), "upgrade "+name)
	}
	if newest != "" && version.MustParseGeneric(newest).LessThan(version.MajorMinor(v.Major(), v.Minor())) {
		return warn(name, fmt.Sprintf("%s is newer than zedkube knows; it supports %s", found, supported), "upgrade zedkube, or try a drain while someone watches")
	}
	return pass(name, found+" is supported")
}

// checkOrders says whether NodeOperations and UpdatePlans can be made.
func checkOrders(ctx context.Context, s clients) []Check {
	// Discovery is open to every user, unlike the CRDs themselves.
	var served metav1.APIResourceList
	err := s.core.RESTClient().Get().AbsPath("/apis", order.Group, "v1alpha1").Do(ctx).Into(&served)
	if err != nil && !apierrors.IsNotFound(err) {
		return []Check{unreadable("NodeOperation", err)}
	}
	isServed := func(resource string) bool {
		return slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource })
	}
	operations := warn("NodeOperation", "its CRD is not installed, so nothing can be ordered with --node, --selector or --all", crdFix)
	if isServed(order.Resource) {
		operations = checkRevision(ctx, s)
	}
	if !isServed(order.PlanResource) {
		return []Check{operations, warn("UpdatePlan", "its CRD is not installed, so no plan can be applied; no command installs it", crdFix)}
	}
	return []Check{operations, pass("UpdatePlan", "its CRD is installed")}
}

const crdFix = "as an administrator, run: " + order.ApplyCommand

func checkRevision(ctx context.Context, s clients) Check {
	const name = "NodeOperation"
	switch state, err := s.orders.CheckCRD(ctx); {
	case apierrors.IsForbidden(err):
		return pass(name, "its CRD is installed; these credentials may not read its revision")
	case err != nil:
		return unreadable(name, err)
	case state != order.CRDCurrent:
		return warn(name, "its CRD is older than this release's, so the API server may drop or refuse newer fields", crdFix)
	}
	return pass(name, "its CRD is installed")
}
