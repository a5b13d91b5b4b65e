{{- /* The roles are those of conf/kubernetes. The ServiceAccount moves to the release's namespace, and the Role to the Lease's. */}}
{{- $manifests := printf "%s\n---\n%s" (.Files.Get "files/rbac.yaml") (.Files.Get "files/rbac-people.yaml") }}
{{- range $document := splitList "\n---\n" $manifests }}
{{- $object := fromYaml $document }}
{{- $_ := set $object.metadata "labels" (include "zedkube.labels" $ | fromYaml) }}
{{- if eq $object.kind "ServiceAccount" }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- else if $object.metadata.namespace }}
{{- $_ := set $object.metadata "namespace" (($.Values.config.turns | default dict).namespace | default $object.metadata.namespace | toString) }}
{{- end }}
{{- range $object.subjects }}
{{- $_ := set . "namespace" $.Release.Namespace }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
