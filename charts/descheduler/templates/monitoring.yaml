{{- $loops := eq .Values.kind "Deployment" }}
{{- $monitor := .Values.serviceMonitor }}

{{- if and $loops (or .Values.service.enabled $monitor.enabled) }}
---
apiVersion: v1
kind: Service
{{ include "descheduler.metadata" (dict "root" .) }}
spec:
  clusterIP: None
  selector: {{- include "descheduler.selector" . | nindent 4 }}
  {{- $port := (.Values.ports | default list | first).containerPort | default 10258 | int }}
  ports:
    - {name: http-metrics, protocol: TCP, port: {{ $port }}, targetPort: {{ $port }}}
  {{- include "descheduler.fields" (pick .Values.service "ipFamilyPolicy" "ipFamilies") | nindent 2 }}
{{- end }}

{{- if and $loops $monitor.enabled }}
---
apiVersion: {{ $monitor.apiVersion }}
kind: ServiceMonitor
{{ include "descheduler.metadata" (dict "root" . "name" (print (include "descheduler.name" .) "-servicemonitor")
  "namespace" $monitor.namespace "labels" $monitor.additionalLabels) }}
spec:
  namespaceSelector:
    matchNames: [{{ include "descheduler.namespace" . | quote }}]
  selector:
    matchLabels: {{- include "descheduler.selector" . | nindent 6 }}
  endpoints:
    - port: http-metrics
      scheme: https
      {{- include "descheduler.fields" (pick $monitor "interval" "honorLabels" "relabelings" "metricRelabelings") | nindent 6 }}
      tlsConfig: {{- include "descheduler.fields" (pick $monitor "insecureSkipVerify" "serverName") | nindent 8 }}
{{- end }}

{{- with .Values.prometheusRule }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "descheduler.metadata" (dict "root" $ "namespace" .namespace "labels" .additionalLabels) }}
spec: {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}{{ end }}

{{- with .Values.grafanaDashboard }}{{ if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "descheduler.metadata" (dict "root" $ "name" (print (include "descheduler.name" $) "-dashboard")
  "namespace" .namespace "labels" .labels "annotations" .annotations) }}
data:
  descheduler.json: | {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}{{ end }}
