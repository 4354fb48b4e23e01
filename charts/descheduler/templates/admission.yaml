{{- /* A role cannot say which fields a patch may change. This policy does. */}}
{{- $patched := include "descheduler.patched" . | fromYamlArray }}
{{- if and $patched (include "descheduler.hasAdmissionPolicies" .) }}
{{- $metadata := include "descheduler.metadata" (dict "root" . "clusterWide" true) }}
{{- $user := print "system:serviceaccount:" (include "descheduler.namespace" .) ":" (include "descheduler.serviceAccountName" .) }}
{{- $deletes := and (has "pods" $patched) .Values.rbac.ownerReferencesPermissionEnforcement }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: {{ toJson $patched }}}
      {{- if $deletes }}
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
      {{- end }}
  matchConditions:
    - name: by-the-descheduler
      expression: {{ print "request.userInfo.username == " (toJson $user) | quote }}
  variables:
    - {name: isPod, expression: request.resource.resource == 'pods'}
    # A deletion has no new object. The first validation refuses it.
    - {name: after, expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"}
    - {name: before, expression: dyn(oldObject)}
    {{- range $side := list "before" "after" }}
    - name: {{ $side }}Owners
      expression: >-
        variables.{{ $side }}.metadata.?ownerReferences.orValue([]).map(owner, [
        string(owner.uid), string(owner.apiVersion), string(owner.kind), string(owner.name),
        string(owner.?blockOwnerDeletion.orValue(false)),
        variables.isPod ? '' : string(owner.?controller.orValue(false))])
    - name: {{ $side }}Surplus
      expression: variables.{{ $side }}.metadata.?annotations[?'descheduler/surplus'].optMap(value, string(value))
    - name: {{ $side }}Cost
      expression: string(variables.{{ $side }}.metadata.?annotations[?'controller.kubernetes.io/pod-deletion-cost'].orValue(''))
    - name: {{ $side }}Taints
      expression: >-
        variables.{{ $side }}.spec.?taints.orValue([]).filter(taint,
        taint.key != 'descheduler/avoid' || taint.effect != 'PreferNoSchedule')
    {{- end }}
  validations:
    - expression: request.operation != 'DELETE'
      message: the descheduler may evict a pod, but not delete it
      reason: Forbidden
    - expression: {{ include "descheduler.unchangedBut" (list "spec" "['taints']") }}
      message: the descheduler may not change a spec, but for a node's taints
      reason: Forbidden
    - expression: variables.afterTaints == variables.beforeTaints
      message: the descheduler may change no taint but descheduler/avoid:PreferNoSchedule
      reason: Forbidden
    - expression: {{ include "descheduler.unchangedBut" (list "metadata.?labels.orValue({})" "(variables.isPod ? ['pod-template-hash'] : [])") }}
      message: the descheduler may change no label but a pod's pod-template-hash
      reason: Forbidden
    - expression: {{ include "descheduler.unchangedBut" (list "metadata.?annotations.orValue({})" "(variables.isPod ? ['descheduler/released', 'descheduler/surplus', 'controller.kubernetes.io/pod-deletion-cost'] : [])") }}
      message: the descheduler may change no annotation but a pod's descheduler/released and descheduler/surplus
      reason: Forbidden
    - expression: >-
        variables.beforeSurplus.hasValue() == variables.afterSurplus.hasValue()
        ? variables.afterSurplus == variables.beforeSurplus && variables.afterCost == variables.beforeCost
        : variables.afterSurplus.hasValue()
        ? variables.afterSurplus.value() == variables.beforeCost && variables.afterCost == '-2147483648'
        : variables.afterCost == variables.beforeSurplus.value()
      message: the descheduler may lower a pod's deletion cost only while descheduler/surplus keeps the one that it had
      reason: Forbidden
    - expression: >-
        variables.afterOwners.all(owner, owner in variables.beforeOwners)
        && variables.beforeOwners.all(owner, owner in variables.afterOwners)
      message: the descheduler may change no owner reference, but for the controller flag of a pod's
      reason: Forbidden
    - expression: {{ include "descheduler.unchangedBut" (list "metadata" "['labels', 'annotations', 'ownerReferences', 'managedFields', 'resourceVersion', 'generation']") }}
      message: the descheduler may not change finalizers or other metadata
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ include "descheduler.fullname" . | quote }}
  validationActions: [Deny]
{{- end }}
