# Gives the agents' pods the optional role zedkube-create-pods. docs/security.md says what that risks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: zedkube-create-pods}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zedkube-create-pods}
subjects: [{kind: ServiceAccount, name: zedkube, namespace: kube-system}]
