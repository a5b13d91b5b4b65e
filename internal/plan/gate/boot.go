package gate

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// NodeIsUp is open once the kubelet, KubeVirt and Longhorn have reported in this
// boot. A fast reboot never shows as NotReady, so reports from before it must not count.
func NodeIsUp(f Facts) rule.Verdict {
	node := f.Cluster.Self
	if !node.Ready || node.BootID != f.BootID {
		return kubeletNotReady(node)
	}
	v := rule.Open()
	if f.expectsKubeVirt() && !f.kubeVirtHasReported() {
		v.Wait(rule.Node(node.Name), ds.ReasonNodeNotReady, "KubeVirt has not reported it ready in this boot", "wait; if it stays so, check virt-handler")
	}
	if storageNode, known := f.Cluster.Longhorn.Nodes[node.Name]; known && !storageNode.Ready {
		v.Wait(rule.Node(node.Name), ds.ReasonNodeNotReady, "Longhorn has not reported it ready in this boot", "wait; if it stays so, check longhorn-manager")
	}
	return v
}

func kubeletNotReady(node model.Node) rule.Verdict {
	v := rule.Open()
	v.Wait(rule.Node(node.Name), ds.ReasonNodeNotReady, "the kubelet has not reported Ready in this boot", "wait; if it stays so, check k3s or RKE2")
	return v
}

func (f *Facts) expectsKubeVirt() bool {
	return f.Cluster.KubeVirt.Installed && f.Cluster.Self.Labels.Has(model.VirtSchedulableLabel) && !f.Op.VirtWasDown
}

func (f *Facts) kubeVirtHasReported() bool {
	node := f.Cluster.Self
	beat := node.VirtHeartbeat
	fromEarlierBoot := !beat.IsZero() && (beat.Equal(f.Op.VirtHeartbeat) || beat.Before(f.Clock.Now().BootedAt()))
	return node.Labels[model.VirtSchedulableLabel] == "true" && !fromEarlierBoot
}
