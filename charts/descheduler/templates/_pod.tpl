{{/* The pod template of the CronJob and of the Deployment. */}}
{{- define "descheduler.pod" -}}
{{- $values := .Values }}
{{- $flags := include "descheduler.flags" . | fromYaml }}
{{- $loops := eq $values.kind "Deployment" }}
{{- if hasSuffix "k8s.io/descheduler/descheduler" $values.image.repository }}
{{- fail "image.repository names the Go descheduler, which would ignore the guards. Name your build of this project." }}
{{- end }}
{{- $selector := include "descheduler.selector" . | fromYaml }}
{{- $checksum := dict "checksum/config" (include "descheduler.policy" . | sha256sum) -}}
metadata:
  labels: {{- include "descheduler.strings" (list $values.commonLabels $values.podLabels $selector) | nindent 4 }}
  annotations: {{- include "descheduler.strings" (list $checksum $values.podAnnotations) | nindent 4 }}
spec:
  serviceAccountName: {{ include "descheduler.account" . | quote }}
  restartPolicy: {{ $loops | ternary "Always" "Never" }}
  {{- $pod := pick $values "affinity" "automountServiceAccountToken" "dnsConfig" "imagePullSecrets" "initContainers"
    "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
  {{- include "descheduler.fields" (set $pod "securityContext" $values.podSecurityContext) | nindent 2 }}
  containers:
    - name: {{ .Chart.Name }}
      image: {{ print $values.image.repository ":" (include "descheduler.string" ($values.image.tag | default .Chart.AppVersion)) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args:
        {{- range $flag, $value := $flags }}
        - {{ print "--" $flag (empty $value | ternary "" "=") $value | quote }}
        {{- end }}
      {{- $container := pick $values "command" "resources" "securityContext" }}
      {{- if ne (get $flags "secure-port") "0" }}
      {{- $container = merge $container (pick $values "ports" "livenessProbe") }}
      {{- if $loops }}{{ $container = merge $container (pick $values "readinessProbe") }}{{ end }}
      {{- end }}
      {{- include "descheduler.fields" $container | nindent 6 }}
      volumeMounts:
        - {name: policy-volume, mountPath: /policy-dir, readOnly: true}
        {{- with $values.extraServiceAccountVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - name: policy-volume
      configMap:
        name: {{ include "descheduler.name" . | quote }}
    {{- with $values.extraServiceAccountVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
