package lab

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// componentAnnotation names the component that a pod belongs to, whatever labels its makers use.
const componentAnnotation = "lab/component"

// component is a Deployment or DaemonSet that comes with k3s, KubeVirt, Longhorn or Harvester.
type component struct {
	namespace, name string
	labels          map[string]string // default app=NAME
	replicas        int               // 0 makes a DaemonSet
	minAvailable    int               // above 0: the budget NAME-pdb

	priorityClass string
	tolerations   []corev1.Toleration
	serversOnly   bool // it needs a control-plane node
	emptyDir      bool
	ports         []string
}

// install creates the components, unless the site does without.
func (l *Lab) install(components ...component) {
	if !l.site.NoSystemPods {
		l.createComponents(components...)
	}
}

func (l *Lab) createComponents(components ...component) {
	apps := l.Kube.AppsV1()
	for _, c := range components {
		meta := metav1.ObjectMeta{Name: c.name}
		if c.replicas == 0 {
			putSpec(l, &lastWritten{}, apps.DaemonSets(c.namespace), &appsv1.DaemonSet{ObjectMeta: meta,
				Spec: appsv1.DaemonSetSpec{Selector: c.selector(), Template: c.template()}})
			continue
		}
		putSpec(l, &lastWritten{}, apps.Deployments(c.namespace), &appsv1.Deployment{ObjectMeta: meta,
			Spec: appsv1.DeploymentSpec{Selector: c.selector(), Template: c.template(), Replicas: new(int32(c.replicas))}})
		if c.minAvailable > 0 {
			putSpec(l, &lastWritten{}, l.Kube.PolicyV1().PodDisruptionBudgets(c.namespace), budget(c.name+"-pdb", c.minAvailable, c.selector()))
		}
	}
	defer l.lock()()
	l.components = append(l.components, components...)
}

// createPriorityClass gives the class the highest value that Kubernetes allows others than itself.
func (l *Lab) createPriorityClass(name string) {
	putSpec(l, &lastWritten{}, l.Kube.SchedulingV1().PriorityClasses(),
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: 1_000_000_000})
}

// MissingSystemPods names the components of a stock install that have fewer ready pods than they want.
func (l *Lab) MissingSystemPods() (names []string) {
	defer l.lock()()
	for _, c := range l.components {
		if len(l.ReadyPods(c.name, "")) < cmp.Or(c.replicas, len(l.nodes)) {
			names = append(names, c.name)
		}
	}
	return names
}

// AwaitSystemPods waits until MissingSystemPods finds nothing.
func (l *Lab) AwaitSystemPods() {
	l.t.Helper()
	l.Await("every system pod is ready", func() bool { return len(l.MissingSystemPods()) == 0 })
}

// serves reports whether a pod of the component runs. On a site without such pods, the component always works.
func (l *Lab) serves(name string) bool {
	return l.site.NoSystemPods || slices.ContainsFunc(l.ReadyPods(name, ""), func(pod *corev1.Pod) bool { return l.isUp(pod.Spec.NodeName) })
}

func (c component) selector() *metav1.LabelSelector {
	if c.labels == nil {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": c.name}}
	}
	return &metav1.LabelSelector{MatchLabels: c.labels}
}

func (c component) template() corev1.PodTemplateSpec {
	container := corev1.Container{Name: c.name, Image: "none"}
	for i, name := range c.ports {
		container.Ports = append(container.Ports, corev1.ContainerPort{Name: name, ContainerPort: int32(8000 + i)})
	}
	spec := corev1.PodSpec{Containers: []corev1.Container{container}, PriorityClassName: c.priorityClass,
		Tolerations: c.tolerations, Affinity: c.affinity()}
	if c.emptyDir {
		spec.Volumes = []corev1.Volume{emptyDir("tmp")}
	}
	return corev1.PodTemplateSpec{Spec: spec,
		ObjectMeta: metav1.ObjectMeta{Labels: c.selector().MatchLabels, Annotations: map[string]string{componentAnnotation: c.name}}}
}

// affinity prefers a node of its own for each replica, and does not insist on it.
func (c component) affinity() *corev1.Affinity {
	affinity := &corev1.Affinity{}
	if c.replicas > 1 {
		affinity.PodAntiAffinity = &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: c.selector()}}}}
	}
	if c.serversOnly {
		affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{withLabel(controlPlaneRole), withLabel(masterRole)}}}
	}
	return affinity
}

func withLabel(key string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpExists}}}
}

func emptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}
