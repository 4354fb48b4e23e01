apiVersion: v1
kind: ConfigMap
metadata:
  name: descheduler-policy-configmap
  namespace: kube-system
data:
  policy.yaml: |
    apiVersion: descheduler/v1alpha2
    kind: DeschedulerPolicy
    guards:
      placement: Improve
      maxUnavailablePerWorkload: 25%
      minAvailablePerWorkload: 1
      honorOptOuts: true
      pauseWhen: {unreadyNodes: 20%}
    moves:
      journal: kube-system/descheduler-journal
    profiles:
      - name: default
        pluginConfig:
          - name: DefaultEvictor
            args:
              podProtections:
                extraEnabled: [PodsWithPVC]
                config: {PodsWithLocalStorage: {scratchVolumes: []}}
          - name: RemoveDuplicates
          - name: RemovePodsHavingTooManyRestarts
            args: {podRestartThreshold: 100, includingInitContainers: true}
          - name: RemovePodsViolatingNodeAffinity
            args: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}
          - name: RemovePodsViolatingNodeTaints
          - name: RemovePodsViolatingInterPodAntiAffinity
          - name: RemovePodsViolatingTopologySpreadConstraint
          - name: LowNodeUtilization
            args:
              thresholds: {cpu: 20, memory: 20, pods: 20}
              targetThresholds: {cpu: 50, memory: 50, pods: 50}
        plugins:
          deschedule:
            enabled:
              - RemovePodsHavingTooManyRestarts
              - RemovePodsViolatingNodeTaints
              - RemovePodsViolatingNodeAffinity
              - RemovePodsViolatingInterPodAntiAffinity
          balance:
            enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint, LowNodeUtilization]
