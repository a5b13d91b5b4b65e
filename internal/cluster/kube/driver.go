package kube

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
)

// Driver follows one DaemonSet, its revisions and its pod on one node.
type Driver struct {
	ref       model.Ref
	set       *cache.Store[daemonSet]
	revisions *cache.Store[revision]
	pods      *cache.Store[model.DriverPod]
}

type daemonSet struct {
	uid       string
	onDelete  bool
	placement Placement
}

type revision struct {
	owner, hash string
	number      int64
}

// Driver returns the feeds for one rollout.
func (c *Client) Driver(ref model.Ref, node string) *Driver {
	owner := func(object metav1.Object) (uid string, ours bool) {
		o := metav1.GetControllerOf(object)
		if o == nil || o.Kind != "DaemonSet" || o.Name != ref.Name {
			return "", false
		}
		return string(o.UID), true
	}
	return &Driver{ref: ref,
		set: cache.New("daemonset "+ref.String(), c.apps.DaemonSets(ref.Namespace), func(s *appsv1.DaemonSet) (daemonSet, bool) {
			spec := s.Spec.Template.Spec
			return daemonSet{uid: string(s.UID), onDelete: s.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType,
				placement: NewPlacement(spec.NodeSelector, spec.Affinity, spec.Tolerations)}, true
		}, Named(ref.Name)),
		revisions: cache.New("controllerrevisions in "+ref.Namespace, c.apps.ControllerRevisions(ref.Namespace), func(r *appsv1.ControllerRevision) (revision, bool) {
			uid, ours := owner(r)
			return revision{owner: uid, hash: r.Labels[appsv1.DefaultDaemonSetUniqueLabelKey], number: r.Revision}, ours
		}, cache.Options{}),
		pods: cache.New("pods of "+ref.String(), c.core.Pods(ref.Namespace), func(p *corev1.Pod) (model.DriverPod, bool) {
			_, ours := owner(p)
			return convertDriverPod(p), ours
		}, onNode(node)),
	}
}

func convertDriverPod(p *corev1.Pod) model.DriverPod {
	pod := model.DriverPod{Name: p.Name, UID: string(p.UID), Revision: p.Labels[appsv1.DefaultDaemonSetUniqueLabelKey],
		Ready: podReady(p), Terminating: p.DeletionTimestamp != nil}
	for _, container := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting != nil && slices.Contains([]string{"CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError"}, waiting.Reason) {
			pod.Failing = waiting.Reason
		}
	}
	return pod
}

// Feeds lists what State reads.
func (d *Driver) Feeds() []cache.Resource { return []cache.Resource{d.set, d.revisions, d.pods} }

// State joins the feeds.
func (d *Driver) State(from cache.From, self Node) model.Driver {
	driver, sets := model.Driver{Ref: d.ref}, d.set.Items(from)
	switch {
	case len(sets) == 0:
		driver.Problem = "there is no such DaemonSet"
		return driver
	case !sets[0].onDelete:
		driver.Problem = "its updateStrategy is not OnDelete, so Kubernetes restarts its pods without a drain"
		return driver
	}
	newest := int64(-1)
	for _, r := range d.revisions.Items(from) {
		if r.owner == sets[0].uid && r.number > newest {
			newest, driver.Revision = r.number, r.hash
		}
	}
	for _, pod := range d.pods.Items(from) {
		if driver.Pod.UID == "" || driver.Pod.Terminating {
			driver.Pod = pod
		}
	}
	// A pod that is here already stays under a taint that keeps new ones away.
	placement := sets[0].placement
	driver.Wanted = driver.Revision != "" && (placement.Fits(self) || driver.Pod.UID != "" && placement.Selects(self))
	return driver
}
