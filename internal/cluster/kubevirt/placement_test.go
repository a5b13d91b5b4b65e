package kubevirt

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

func TestWhereAVMFits(t *testing.T) {
	const (
		hostname  = "kubernetes.io/hostname"
		skylake   = "cpu-model-migration.node.kubevirt.io/Skylake"
		haswell   = "cpu-model-migration.node.kubevirt.io/Haswell"
		avx       = "cpu-feature.node.kubevirt.io/avx"
		hostModel = "domain: {cpu: {model: host-model}}"
	)
	node := func(name string, more labels.Set) kube.Node {
		return kube.Node{Node: model.Node{Name: name, Labels: labels.Merge(more, labels.Set{hostname: name, "kubevirt.io/schedulable": "false"})}}
	}
	nodes := []kube.Node{
		node("n1", labels.Set{"rack": "a", "host-model-cpu.node.kubevirt.io/Skylake": "true", "host-model-required-features.node.kubevirt.io/avx": "true"}),
		node("n2", labels.Set{"rack": "a", skylake: "true", haswell: "true", avx: "true"}),
		node("n3", labels.Set{"rack": "b", skylake: "true", haswell: "true"}),
		node("n4", labels.Set{"rack": "b", haswell: "true", avx: "true"}),
		{Node: model.Node{Name: "runs-no-vms"}},
	}
	for name, c := range map[string]struct {
		spec, configuration string
		selector            map[string]string // the launcher's
		migrated            bool
		want                []string
	}{
		"anywhere else":                    {want: []string{"n2", "n3", "n4"}},
		"the VMI's selector":               {spec: "nodeSelector: {rack: b}", want: []string{"n3", "n4"}},
		"pinned by the VMI":                {spec: "nodeSelector: {kubernetes.io/hostname: n1}", selector: labels.Set{hostname: "n1"}, migrated: true},
		"a selector that admission added":  {selector: labels.Set{"rack": "a"}, want: []string{"n2"}},
		"brought here by a drain":          {selector: labels.Set{hostname: "n1"}, migrated: true, want: []string{"n2", "n3", "n4"}},
		"brought here by another selector": {selector: labels.Set{"rack": "a"}, migrated: true, want: []string{"n2", "n3", "n4"}},
		"the cluster's selector": {configuration: "developerConfiguration: {nodeSelectors: {rack: a}}", selector: labels.Set{"rack": "a"},
			migrated: true, want: []string{"n2"}},
		"host-model needs this node's CPU":            {spec: hostModel, want: []string{"n2"}},
		"host-model keeps its first node's CPU":       {spec: hostModel, selector: labels.Set{haswell: "true"}, migrated: true, want: []string{"n2", "n3", "n4"}},
		"an earlier migration's kubevirt.io selector": {selector: labels.Set{"node.kubevirt.io/pool": "old"}, migrated: true, want: []string{"n2", "n3", "n4"}},
		"an earlier migration's CPU feature":          {selector: labels.Set{avx: "true"}, migrated: true, want: []string{"n2", "n3", "n4"}},
		"its own machine type":                        {spec: "domain: {machine: {type: q35}}", selector: labels.Set{"machine-type.node.kubevirt.io/q35": "true"}, migrated: true},
		"its own CPU feature":                         {spec: "domain: {cpu: {features: [{name: avx}]}}", selector: labels.Set{avx: "true"}, migrated: true, want: []string{"n2", "n4"}},
	} {
		t.Run(name, func(t *testing.T) {
			launcher := kube.Pod{Pod: model.Pod{Role: model.Launcher, VMIUID: "u"}, Node: "n1", Placement: kube.Placement{Selector: c.selector}}
			if c.migrated {
				launcher.Labels = labels.Set{"kubevirt.io/migrationJobUID": "m"}
			}
			o := objects{vmiResource: vmiYAML(c.spec, "nodeName: n1"), "kubevirts": "{spec: {configuration: {" + c.configuration + "}}}"}
			assert.Equal(t, c.want, read(t, o, []kube.Pod{launcher}, nodes).VMIs[0].FeasibleNodes)
		})
	}
	t.Run("no launcher yet", func(t *testing.T) {
		assert.Equal(t, []string{"n2"}, read(t, objects{vmiResource: vmiYAML("nodeSelector: {rack: a}", "nodeName: n1")}, nil, nodes).VMIs[0].FeasibleNodes)
	})
}

func TestANodeWhoseDeviceIsNotBackYetIsAwaited(t *testing.T) {
	device := []corev1.ResourceName{"example.com/sriov"}
	node := func(name string) model.Node {
		return model.Node{Name: name, Labels: labels.Set{model.VirtSchedulableLabel: "true"}}
	}
	nodes := []kube.Node{{Node: node("has"), Devices: device}, {Node: node("had"), AbsentDevices: device}, {Node: node("lacks")}}
	launcher := kube.Pod{Pod: model.Pod{Role: model.Launcher, VMIUID: "u"}, Node: "n1", Placement: kube.Placement{Devices: device}}
	vmi := read(t, objects{vmiResource: vmiYAML("", "nodeName: n1")}, []kube.Pod{launcher}, nodes).VMIs[0]
	assert.Equal(t, []string{"has"}, vmi.FeasibleNodes)
	assert.Equal(t, []string{"had"}, vmi.AwaitedNodes)
}
