# Gives the agents' pods the optional role zedkube-copy-volumes. docs/security.md says what that risks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: zedkube-copy-volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zedkube-copy-volumes}
subjects: [{kind: ServiceAccount, name: zedkube, namespace: kube-system}]
