{{/* Every flag, as a map of strings. The arguments, the probes and the roles all follow from it. */}}
{{- define "descheduler.flags" -}}
{{- $flags := dict "policy-config-file" "/policy-dir/policy.yaml" }}
{{- if eq .Values.kind "Deployment" }}
{{- $_ := set $flags "descheduling-interval" .Values.deschedulingInterval }}
{{- $election := .Values.leaderElection | default dict }}
{{- if $election.enabled }}
{{- $_ = set $flags "leader-elect" true }}
{{- /* The Go descheduler's chart has long taken the second spelling too. */}}
{{- $namespace := $election.resourceNamespace | default $election.resourceNamescape }}
{{- range $key, $value := merge (dict "resourceNamespace" $namespace) (omit $election "enabled" "resourceNamescape") }}
{{- if $value }}{{ $_ = set $flags (print "leader-elect-" (kebabcase $key)) $value }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- include "descheduler.strings" (list $flags .Values.cmdOptions) }}
{{- end }}

{{/* Takes the flags and the name of a switch. Not empty if it is on, however Go would spell that. */}}
{{- define "descheduler.isOn" -}}
{{- $flags := first . }}
{{- if and (hasKey $flags (last .)) (has (get $flags (last .) | lower) (list "" "1" "t" "true")) }}on{{ end }}
{{- end }}

{{- define "descheduler.policy" -}}
{{- $policy := omit (.Values.deschedulerPolicy | default dict) "apiVersion" "kind" }}
{{- if eq .Values.deschedulerPolicyAPIVersion "descheduler/v1alpha1" }}
{{- /* Helm has merged the default profiles in, and that version has none. */}}
{{- $policy = omit $policy "profiles" }}
{{- end -}}
apiVersion: {{ .Values.deschedulerPolicyAPIVersion }}
kind: DeschedulerPolicy
{{ toYaml $policy }}
{{- end }}
