# All that the agent may do. policy.yaml keeps it to its own node. docs/security.md says why, and what a stolen token could do.
apiVersion: v1
kind: ServiceAccount
metadata: {name: zedkube, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: zedkube}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # delete: driver pods, --ignore-budgets and a site shutdown.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  # A pod is replaced first by taking a label off it. Unlike patch on pods, this cannot change what a pod runs.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # No pod is replaced first that one of these selects by that label.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions, daemonsets, deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [kubevirt.io]
    resources: [kubevirts]
    verbs: [list, watch]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines]
    verbs: [list, watch, patch]
  # create and delete: a VMI without a VirtualMachine is stopped and made again.
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list, watch, create, delete]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstancemigrations]
    verbs: [list, watch, create, delete]
  - apiGroups: [longhorn.io]
    resources: [backingimages, backups, engines, instancemanagers, instancemanagerupgradecontrols, nodes, replicas, settings, volumes]
    verbs: [list, watch]
  - apiGroups: [ceph.rook.io]
    resources: [cephclusters]
    verbs: [list, watch]
  - apiGroups: [core.libopenstorage.org]
    resources: [storagenodes]
    verbs: [list, watch]
  - apiGroups: [zedkube.io]
    resources: [nodeoperations, updateplans]
    verbs: [list, watch]
  - apiGroups: [zedkube.io]
    resources: [nodeoperations/status, updateplans/status]
    verbs: [update]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodeoperations.zedkube.io, updateplans.zedkube.io]
    verbs: [watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  # One call is authorized twice: the API server names it evacuate, and virt-api evacuate/cancel.
  - apiGroups: [subresources.kubevirt.io]
    resources: [virtualmachineinstances/evacuate, virtualmachineinstances/evacuate/cancel]
    verbs: [update]
  # retire asks Longhorn to evict the node's replicas.
  - apiGroups: [longhorn.io]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: zedkube}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zedkube}
subjects: [{kind: ServiceAccount, name: zedkube, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: zedkube, namespace: kube-system}
rules:
  # zedkube-turns, and each node's zedkube-record-NODE and zedkube-history-NODE. RBAC cannot match a part of a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: zedkube, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: zedkube}
subjects: [{kind: ServiceAccount, name: zedkube, namespace: kube-system}]
---
# The roles below are bound to nobody until a site asks for them, as with grant-copy-volumes.yaml.
# lastCopy: copy adds a replica, and removes it afterwards.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: zedkube-copy-volumes}
rules:
  - apiGroups: [longhorn.io]
    resources: [volumes]
    verbs: [patch]
  - apiGroups: [longhorn.io]
    resources: [replicas]
    verbs: [delete]
---
# lastCopy: allow scales the users of a sole copy to zero, and back. With these rights, policy.yaml also lets it stop a VM on a peer.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: zedkube-stop-workloads}
rules:
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [get, update]
---
# A pod without a controller is saved, and made again.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: zedkube-create-pods}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
