{{- /* The optional roles that the values list, and the one that config.storage.lastCopy needs. */}}
{{- $lastCopy := (.Values.config.storage | default dict).lastCopy | toString | trim | lower }}
{{- $needed := get (dict "copy" "copy-volumes" "allow" "stop-workloads") $lastCopy }}
{{- range $grant := append (.Values.grants | default list) $needed | compact | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zedkube-{{ $grant }}
  labels: {{- include "zedkube.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zedkube-{{ $grant }}}
subjects: [{kind: ServiceAccount, name: zedkube, namespace: {{ $.Release.Namespace | quote }}}]
{{- end }}
