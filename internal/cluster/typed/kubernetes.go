package typed

import (
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Core is the client for the core group. It also knows the Eviction of a pod.
type Core struct{ Group }

// NewCore does no I/O.
func NewCore(server Server) (Core, error) {
	group, err := newBuiltInGroup(server, corev1.SchemeGroupVersion, corev1.AddToScheme, policyv1.AddToScheme)
	return Core{group}, err
}

// Events returns the client for that kind.
func (g Core) Events(namespace string) *Client[*corev1.Event, *corev1.EventList] {
	return NewClient[corev1.Event, corev1.EventList](g.Group, "events", namespace)
}

// Nodes returns the client for that kind.
func (g Core) Nodes() *Client[*corev1.Node, *corev1.NodeList] {
	return NewClient[corev1.Node, corev1.NodeList](g.Group, "nodes", metav1.NamespaceNone)
}

// PersistentVolumeClaims returns the client for that kind.
func (g Core) PersistentVolumeClaims(namespace string) *Client[*corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaimList] {
	return NewClient[corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList](g.Group, "persistentvolumeclaims", namespace)
}

// PersistentVolumes returns the client for that kind.
func (g Core) PersistentVolumes() *Client[*corev1.PersistentVolume, *corev1.PersistentVolumeList] {
	return NewClient[corev1.PersistentVolume, corev1.PersistentVolumeList](g.Group, "persistentvolumes", metav1.NamespaceNone)
}

// Pods returns the client for that kind.
func (g Core) Pods(namespace string) *Client[*corev1.Pod, *corev1.PodList] {
	return NewClient[corev1.Pod, corev1.PodList](g.Group, "pods", namespace)
}

// Secrets returns the client for that kind.
func (g Core) Secrets(namespace string) *Client[*corev1.Secret, *corev1.SecretList] {
	return NewClient[corev1.Secret, corev1.SecretList](g.Group, "secrets", namespace)
}

// ServiceAccounts returns the client for that kind.
func (g Core) ServiceAccounts(namespace string) *Client[*corev1.ServiceAccount, *corev1.ServiceAccountList] {
	return NewClient[corev1.ServiceAccount, corev1.ServiceAccountList](g.Group, "serviceaccounts", namespace)
}

// Apps is the client for workloads. It also knows their Scale.
type Apps struct{ Group }

// NewApps does no I/O.
func NewApps(server Server) (Apps, error) {
	group, err := newBuiltInGroup(server, appsv1.SchemeGroupVersion, appsv1.AddToScheme, autoscalingv1.AddToScheme)
	return Apps{group}, err
}

// ControllerRevisions returns the client for that kind.
func (g Apps) ControllerRevisions(namespace string) *Client[*appsv1.ControllerRevision, *appsv1.ControllerRevisionList] {
	return NewClient[appsv1.ControllerRevision, appsv1.ControllerRevisionList](g.Group, "controllerrevisions", namespace)
}

// DaemonSets returns the client for that kind.
func (g Apps) DaemonSets(namespace string) *Client[*appsv1.DaemonSet, *appsv1.DaemonSetList] {
	return NewClient[appsv1.DaemonSet, appsv1.DaemonSetList](g.Group, "daemonsets", namespace)
}

// ReplicaSets returns the client for that kind.
func (g Apps) ReplicaSets(namespace string) *Client[*appsv1.ReplicaSet, *appsv1.ReplicaSetList] {
	return NewClient[appsv1.ReplicaSet, appsv1.ReplicaSetList](g.Group, "replicasets", namespace)
}

// Policy is the client for budgets.
type Policy struct{ Group }

// NewPolicy does no I/O.
func NewPolicy(server Server) (Policy, error) {
	group, err := newBuiltInGroup(server, policyv1.SchemeGroupVersion, policyv1.AddToScheme)
	return Policy{group}, err
}

// PodDisruptionBudgets returns the client for that kind.
func (g Policy) PodDisruptionBudgets(namespace string) *Client[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudgetList] {
	return NewClient[policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetList](g.Group, "poddisruptionbudgets", namespace)
}

// Storage is the client for Kubernetes' own storage objects.
type Storage struct{ Group }

// NewStorage does no I/O.
func NewStorage(server Server) (Storage, error) {
	group, err := newBuiltInGroup(server, storagev1.SchemeGroupVersion, storagev1.AddToScheme)
	return Storage{group}, err
}

// VolumeAttachments returns the client for that kind.
func (g Storage) VolumeAttachments() *Client[*storagev1.VolumeAttachment, *storagev1.VolumeAttachmentList] {
	return NewClient[storagev1.VolumeAttachment, storagev1.VolumeAttachmentList](g.Group, "volumeattachments", metav1.NamespaceNone)
}

// Coordination is the client for Leases.
type Coordination struct{ Group }

// NewCoordination does no I/O.
func NewCoordination(server Server) (Coordination, error) {
	group, err := newBuiltInGroup(server, coordinationv1.SchemeGroupVersion, coordinationv1.AddToScheme)
	return Coordination{group}, err
}

// Leases returns the client for that kind.
func (g Coordination) Leases(namespace string) *Client[*coordinationv1.Lease, *coordinationv1.LeaseList] {
	return NewClient[coordinationv1.Lease, coordinationv1.LeaseList](g.Group, "leases", namespace)
}

// RBAC is the client for roles.
type RBAC struct{ Group }

// NewRBAC does no I/O.
func NewRBAC(server Server) (RBAC, error) {
	group, err := newBuiltInGroup(server, rbacv1.SchemeGroupVersion, rbacv1.AddToScheme)
	return RBAC{group}, err
}

// ClusterRoles returns the client for that kind.
func (g RBAC) ClusterRoles() *Client[*rbacv1.ClusterRole, *rbacv1.ClusterRoleList] {
	return NewClient[rbacv1.ClusterRole, rbacv1.ClusterRoleList](g.Group, "clusterroles", metav1.NamespaceNone)
}

// ClusterRoleBindings returns the client for that kind.
func (g RBAC) ClusterRoleBindings() *Client[*rbacv1.ClusterRoleBinding, *rbacv1.ClusterRoleBindingList] {
	return NewClient[rbacv1.ClusterRoleBinding, rbacv1.ClusterRoleBindingList](g.Group, "clusterrolebindings", metav1.NamespaceNone)
}

// Roles returns the client for that kind.
func (g RBAC) Roles(namespace string) *Client[*rbacv1.Role, *rbacv1.RoleList] {
	return NewClient[rbacv1.Role, rbacv1.RoleList](g.Group, "roles", namespace)
}

// RoleBindings returns the client for that kind.
func (g RBAC) RoleBindings(namespace string) *Client[*rbacv1.RoleBinding, *rbacv1.RoleBindingList] {
	return NewClient[rbacv1.RoleBinding, rbacv1.RoleBindingList](g.Group, "rolebindings", namespace)
}

// Authorization is the client for questions about permissions.
type Authorization struct{ Group }

// NewAuthorization does no I/O.
func NewAuthorization(server Server) (Authorization, error) {
	group, err := newBuiltInGroup(server, authorizationv1.SchemeGroupVersion, authorizationv1.AddToScheme)
	return Authorization{group}, err
}

// SelfSubjectAccessReviews returns the client for that kind, which has no list.
func (g Authorization) SelfSubjectAccessReviews() *Client[*authorizationv1.SelfSubjectAccessReview, *metav1.List] {
	return NewClient[authorizationv1.SelfSubjectAccessReview, metav1.List](g.Group, "selfsubjectaccessreviews", metav1.NamespaceNone)
}
