{{- if eq .Values.kind "CronJob" }}
{{- $name := include "descheduler.name" . | trunc 52 | trimSuffix "-" }}
apiVersion: {{ .Values.cronJobApiVersion }}
kind: CronJob
{{ include "descheduler.metadata" (dict "root" . "name" $name "labels" .Values.cronJobLabels "annotations" .Values.cronJobAnnotations) }}
spec:
  concurrencyPolicy: Forbid
  {{- include "descheduler.fields" (pick .Values "schedule" "timeZone" "suspend" "startingDeadlineSeconds"
    "successfulJobsHistoryLimit" "failedJobsHistoryLimit") | nindent 2 }}
  jobTemplate:
    metadata:
      labels: {{- include "descheduler.strings" (list .Values.commonLabels .Values.jobLabels) | nindent 8 }}
      annotations: {{- include "descheduler.strings" (list .Values.jobAnnotations) | nindent 8 }}
    spec:
      # A retry would start its limits from zero. The next run on the schedule is the retry.
      backoffLimit: 0
      {{- include "descheduler.fields" (pick .Values "activeDeadlineSeconds" "ttlSecondsAfterFinished") | nindent 6 }}
      template: {{- include "descheduler.pod" . | nindent 8 }}
{{- end }}
