{{- $config := .Values.config }}
{{- if hasKey $config "node" }}
{{- fail "config.node would give every agent the same node; leave it out" }}
{{- end }}
{{- if hasKey $config "metrics" }}
{{- fail "config.metrics would leave the probes behind; set metrics.port instead" }}
{{- end }}
{{- if and ($config.fleetLock | default dict).listen (not .Values.hostNetwork) }}
{{- fail "Zincati cannot reach config.fleetLock.listen inside the pod; set hostNetwork to true" }}
{{- end }}
{{- if hasPrefix "/var/run/" (toString $config.sentinelFile) }}
{{- fail "the pod has no /var/run of the host's; begin config.sentinelFile with /run" }}
{{- end }}
{{- $metrics := dict "metrics" (dict "listen" (printf ":%d" (int .Values.metrics.port))) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "zedkube.metadata" (dict "root" . "name" "zedkube") | nindent 2 }}
data:
  zedkube.yaml: | {{- merge $metrics $config | toYaml | nindent 4 }}
