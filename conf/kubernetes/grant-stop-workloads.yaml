# Gives the agents' pods the optional role zedkube-stop-workloads. docs/security.md says what that risks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: zedkube-stop-workloads}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zedkube-stop-workloads}
subjects: [{kind: ServiceAccount, name: zedkube, namespace: kube-system}]
