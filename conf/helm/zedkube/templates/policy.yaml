{{- if include "zedkube.hasPolicy" . }}
{{- range $document := splitList "\n---\n" (.Files.Get "files/policy.yaml") }}
{{- $object := fromYaml $document }}
{{- $_ := set $object.metadata "labels" (include "zedkube.labels" $ | fromYaml) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
