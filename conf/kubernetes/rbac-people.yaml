# Roles for those who run a site from a laptop or from CI. docs/security.md shows how to bind them.
# zedkube status, plan and history.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: zedkube-viewer}
rules:
  - apiGroups: [""]
    resources: [nodes, persistentvolumeclaims, persistentvolumes, pods]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions, daemonsets, deployments, statefulsets]
    verbs: [get, list, watch]
  # plan looks up what lastCopy: allow would scale.
  - apiGroups: [apps]
    resources: [deployments/scale, replicasets, statefulsets/scale]
    verbs: [get]
  # plan looks up whether a pod can be replaced first.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zedkube-turns]
    verbs: [get, list, watch]
  - apiGroups: [kubevirt.io]
    resources: [kubevirts, virtualmachineinstancemigrations, virtualmachineinstances, virtualmachines]
    verbs: [get, list, watch]
  - apiGroups: [longhorn.io]
    resources: [backingimages, backups, engines, instancemanagers, instancemanagerupgradecontrols, nodes, replicas, settings, volumes]
    verbs: [get, list, watch]
  - apiGroups: [ceph.rook.io]
    resources: [cephclusters]
    verbs: [get, list, watch]
  - apiGroups: [core.libopenstorage.org]
    resources: [storagenodes]
    verbs: [get, list, watch]
  - apiGroups: [zedkube.io]
    resources: [nodeoperations, updateplans]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodeoperations.zedkube.io, updateplans.zedkube.io]
    verbs: [get, watch]
---
# The commands that change something. Bind it together with zedkube-viewer.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: zedkube-operator}
rules:
  - apiGroups: [zedkube.io]
    resources: [nodeoperations, updateplans]
    verbs: [create, update, patch, delete]
  # cancel, maintenance end, retry, pause, resume and release.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zedkube-turns]
    verbs: [patch]
---
# The whole history from afar. RBAC cannot match a part of a name, so this also shows the copies of the records.
# Bind it with a RoleBinding in the namespace of the turns.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: zedkube-auditor}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
