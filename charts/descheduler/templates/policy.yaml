{{- if .Values.deschedulerPolicy }}
apiVersion: v1
kind: ConfigMap
{{ include "descheduler.metadata" (dict "root" .) }}
data:
  policy.yaml: | {{- include "descheduler.policy" . | nindent 4 }}
{{- end }}
