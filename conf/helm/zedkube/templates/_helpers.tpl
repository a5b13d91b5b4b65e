{{/* The objects' names are fixed, because a cluster must have only one agent on each node. */}}
{{- define "zedkube.labels" -}}
app.kubernetes.io/name: zedkube
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object that another program selects. It takes the root, a name and more labels. */}}
{{- define "zedkube.metadata" -}}
name: {{ .name }}
namespace: {{ .root.Release.Namespace | quote }}
labels: {{- merge (dict) (.labels | default dict) (include "zedkube.labels" .root | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{/* Empty unless the admission policy is wanted, and the cluster can run it. */}}
{{- define "zedkube.hasPolicy" -}}
{{ if and .Values.admissionPolicy (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}
