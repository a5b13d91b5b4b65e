{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "zedkube.metadata" (dict "root" . "name" "zedkube" "labels" .Values.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: zedkube}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval | quote }}
      # A pod's address changes at a boot. The node's name keeps its series, and so its alerts, in one piece.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "zedkube.metadata" (dict "root" . "name" "zedkube" "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "zedkube.metadata" (dict "root" . "name" "zedkube-dashboard" "labels" .Values.dashboard.labels) | nindent 2 }}
data:
  zedkube.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
