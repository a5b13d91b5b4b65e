package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zedkube/zedkube/internal/model"
)

// Node is a model.Node with what placing a VM needs.
type Node struct {
	model.Node
	Taints  []corev1.Taint
	Devices []corev1.ResourceName // the extended resources that it has any of
	// AbsentDevices are those that it has had. The kubelet shows none after a boot until their plugin has registered.
	AbsentDevices []corev1.ResourceName
}

func convertNode(n *corev1.Node) (Node, bool) {
	node := Node{Node: model.Node{
		Name:            n.Name,
		UID:             string(n.UID),
		ResourceVersion: n.ResourceVersion,
		Labels:          n.Labels,
		BootID:          n.Status.NodeInfo.BootID,
		KubeletVersion:  n.Status.NodeInfo.KubeletVersion,
		Unschedulable:   n.Spec.Unschedulable,
		CSIVolumes:      csiVolumes(n.Status),
	}}
	node.Node = node.WithReport(n.Annotations[model.ReportAnnotation])
	node.Allocatable = resourcesOf(n.Status.Allocatable)
	for key, value := range n.Annotations {
		if strings.HasPrefix(key, "zedkube.io/") || key == model.RosterAnnotation {
			if node.Annotations == nil {
				node.Annotations = map[string]string{}
			}
			node.Annotations[key] = value
		}
	}
	if beat, err := time.Parse(time.RFC3339, n.Annotations["kubevirt.io/heartbeat"]); err == nil {
		node.VirtHeartbeat = beat.UTC()
	}
	for _, c := range n.Status.Conditions {
		isTrue := c.Status == corev1.ConditionTrue
		switch {
		case c.Type == corev1.NodeReady && isTrue:
			node.Ready = true
			node.ReadySince = c.LastTransitionTime.UTC()
		case c.Type == "EtcdIsVoter":
			node.Vote = model.EtcdVote{Voter: isTrue, Lost: c.Status == corev1.ConditionFalse, Reason: c.Reason, Reported: c.LastHeartbeatTime.UTC()}
		}
	}
	for _, taint := range n.Spec.Taints {
		node.HasCordonTaint = node.HasCordonTaint || taint.Key == corev1.TaintNodeUnschedulable
		node.Avoided = node.Avoided || taint.Key == model.WaitingTaint
		if taint.Key == model.DrainTaint {
			node.Tainted = true
			continue
		}
		// Kubernetes' own taints come and go with the node's health.
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			node.Taints = append(node.Taints, taint)
		}
	}
	for name, amount := range n.Status.Capacity {
		switch {
		case !isDevice(name):
		case amount.IsZero():
			node.AbsentDevices = append(node.AbsentDevices, name)
		default:
			node.Devices = append(node.Devices, name)
		}
	}
	slices.Sort(node.AbsentDevices)
	slices.Sort(node.Devices)
	return node, true
}

// csiVolumes goes by the Node's status, which also has the volumes of drivers that
// make no VolumeAttachments, for as long as the kubelet has not unstaged them.
func csiVolumes(status corev1.NodeStatus) (volumes []string) {
	names := slices.Clone(status.VolumesInUse)
	for _, attached := range status.VolumesAttached {
		names = append(names, attached.Name)
	}
	for _, name := range names {
		volume, isCSI := strings.CutPrefix(string(name), "kubernetes.io/csi/")
		if isCSI && !strings.HasPrefix(volume, longhornDriver+"^") {
			volumes = append(volumes, volume)
		}
	}
	slices.Sort(volumes)
	return slices.Compact(volumes)
}

// convertPeer leaves out what changes with every heartbeat of the kubelet, KubeVirt and etcd, so that those do not wake the agent.
func convertPeer(n *corev1.Node) (Node, bool) {
	node, _ := convertNode(n)
	node.ResourceVersion = ""
	node.VirtHeartbeat = time.Time{}
	node.Vote.Reported = time.Time{}
	node.CSIVolumes = nil
	if node.Report != nil {
		node.Report = new(node.Report.Brief())
	}
	return node, true
}

// ReadAgents returns the agent of every Node, by name, with its whole report. It needs only the right to list Nodes.
func ReadAgents(ctx context.Context, connection *Connection) ([]model.Agent, error) {
	client, err := NewClient(connection)
	if err != nil {
		return nil, err
	}
	list, err := client.core.Nodes().List(ctx, metav1.ListOptions{})
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("cannot read nodes: %s (%s)", Explain(err), connection.Describe())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read nodes: %s", Explain(err))
	}
	now := cmp.Or(connection.ServerTime(), time.Now())
	var agents []model.Agent
	for i := range list.Items {
		node, _ := convertNode(&list.Items[i])
		agents = append(agents, node.Agent(now))
	}
	return agents, nil
}
