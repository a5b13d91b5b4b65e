package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
)

// Load is what one pod requests of its node.
type Load struct {
	Node     string
	Requests model.Resources
}

// Loads returns a store with the Load of every unfinished pod in the cluster.
func (c *Client) Loads() *cache.Store[Load] {
	convert := func(p *corev1.Pod) (Load, bool) { return Load{Node: p.Spec.NodeName, Requests: requestsOf(p)}, true }
	unfinished := cache.Options{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	return cache.New("the pods of all nodes", c.core.Pods(metav1.NamespaceAll), convert, unfinished)
}

// FreeResources returns what the loads leave on each node that says what it can allocate.
func FreeResources(nodes []Node, loads []Load) map[string]model.Resources {
	free := map[string]model.Resources{}
	for _, node := range nodes {
		if node.Allocatable != (model.Resources{}) {
			free[node.Name] = node.Allocatable
		}
	}
	for _, load := range loads {
		if left, known := free[load.Node]; known {
			free[load.Node] = left.Minus(load.Requests)
		}
	}
	return free
}

// requestsOf adds up a pod's containers and overhead, as the scheduler does.
func requestsOf(p *corev1.Pod) model.Resources {
	return resourcesOf(resource.PodRequests(p, resource.PodResourcesOptions{}))
}

func resourcesOf(list corev1.ResourceList) model.Resources {
	return model.Resources{MilliCPU: list.Cpu().MilliValue(), Memory: list.Memory().Value()}
}
