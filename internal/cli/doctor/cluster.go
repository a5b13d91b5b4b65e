package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	lhclient "github.com/longhorn/longhorn-manager/k8s/pkg/client/clientset/versioned/typed/longhorn/v1beta2"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/version"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	authclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	virtclient "kubevirt.io/client-go/kubevirt/typed/core/v1"

	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/source/device"
)

// site is the cluster that is being examined.
type site struct {
	cfg      config.Config
	view     *cluster.Client
	core     coreclient.CoreV1Interface
	apps     appsclient.AppsV1Interface
	auth     authclient.AuthorizationV1Interface
	kubevirt virtclient.KubevirtV1Interface
	longhorn lhclient.LonghornV1beta2Interface
}

func newSite(cfg config.Config, c *kube.Connection) (site, error) {
	s := site{cfg: cfg}
	var errs [6]error
	s.view, errs[0] = cluster.New(cfg)
	s.core, errs[1] = coreclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.apps, errs[2] = appsclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.auth, errs[3] = authclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.kubevirt, errs[4] = virtclient.NewForConfigAndClient(c.Config(), c.HTTP())
	s.longhorn, errs[5] = lhclient.NewForConfigAndClient(c.Config(), c.HTTP())
	return s, errors.Join(errs[:]...)
}

func checkCluster(ctx context.Context, cfg config.Config) []Check {
	const name, rest = "API", "; the cluster's other checks need it"
	connection := kube.Connect(cfg.Kubeconfig)
	source, sourceErr := connection.Source()
	s, err := newSite(cfg, connection)
	if err = errors.Join(sourceErr, err); err != nil {
		return []Check{fail(name, err.Error(), "set the key kubeconfig to a file that this user can read"+rest)}
	}
	var server version.Info
	answer := s.core.RESTClient().Get().AbsPath("/version").Do(ctx)
	if err = answer.Error(); err == nil {
		data, _ := answer.Raw()
		err = json.Unmarshal(data, &server)
	}
	if err != nil {
		return []Check{fail(name, "with "+source+": "+kube.Explain(err), "check that the API server runs, and that the address and credentials are current"+rest)}
	}
	return append([]Check{pass(name, "it answers, with "+source), checkVersion("Kubernetes", server.GitVersion, "1.28", "")},
		together(ctx, s, checkPermissions, checkNode, checkRollouts, checkKubeVirt, checkLonghorn)...)
}

func unreadable(name string, err error) Check {
	return fail(name, kube.Explain(err), "check the permissions; the agent takes what it cannot read for unsafe")
}

// NodeName says which Node this machine is, as the agent would. It reads the
// device config only if the name depends on it.
func NodeName(ctx context.Context, cfg config.Config, view *cluster.Client) (string, error) {
	if name := view.GivenName(); name != "" {
		return name, nil
	}
	found, _ := device.Read(ctx, cfg.DeviceConfig) // without one, the host name counts
	return view.NodeName(ctx, found.UUID)
}

func checkNode(ctx context.Context, s site) []Check {
	const name = "node"
	node, err := NodeName(ctx, s.cfg, s.view)
	if err == nil {
		_, err = s.core.Nodes().Get(ctx, node, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		return []Check{fail(name, fmt.Sprintf("the cluster has no Node %q", node), "set the key node to this machine's name in kubectl get nodes")}
	case err != nil:
		return []Check{unreadable(name, err)}
	}
	return []Check{pass(name, "this machine is the Node "+node)}
}

func checkRollouts(ctx context.Context, s site) (checks []Check) {
	for _, r := range s.cfg.Rollouts {
		name := "rollout " + r.Namespace + "/" + r.DaemonSet
		// The agent's role may list, but not get.
		sets, err := s.apps.DaemonSets(r.Namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", r.DaemonSet).String()})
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
