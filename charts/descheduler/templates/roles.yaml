{{- if .Values.rbac.create }}
{{- $name := include "descheduler.name" . }}
{{- $rules := concat (include "descheduler.clusterRules" . | fromYamlArray) (.Values.rbac.extraRules | default list) }}
{{ include "descheduler.role" (dict "root" . "name" $name "rules" $rules) }}

{{- $flags := include "descheduler.flags" . | fromYaml }}
{{- if and (include "descheduler.isOn" (list $flags "leader-elect")) (not (include "descheduler.isOn" (list $flags "dry-run"))) }}
{{- $lease := get $flags "leader-elect-resource-name" | default "descheduler" }}
{{- $namespace := get $flags "leader-elect-resource-namespace" | default "kube-system" }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- /* Kubernetes cannot restrict `create` to one name. */}}
{{- $create := merge (dict "verbs" (list "create")) $leases }}
{{- $hold := merge (dict "verbs" (list "get" "update") "resourceNames" (list $lease)) $leases }}
{{ include "descheduler.role" (dict "root" . "name" (print $name "-lease") "namespace" $namespace "rules" (list $create $hold)) }}
{{- end }}

{{- range (.Values.deschedulerPolicy).metricsProviders }}
{{- with ((.prometheus).authToken).secretReference }}
{{- $read := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list .name) "verbs" (list "get") }}
{{- $namespace := required "The Prometheus authToken's secretReference needs a namespace." .namespace }}
{{ include "descheduler.role" (dict "root" $ "name" (print $name "-prometheus-token") "namespace" $namespace "rules" (list $read)) }}
{{- end }}
{{- end }}
{{- end }}
