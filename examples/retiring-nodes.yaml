# Empty nodes gently after `kubectl taint nodes NODE retiring=true:NoSchedule`: a pod goes only if it fits elsewhere.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Fit
  maxUnavailablePerWorkload: 1
  minAvailablePerWorkload: 1
  honorOptOuts: true
  pauseWhen: {unreadyNodes: 20%}
profiles:
  - name: retiring-nodes
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      - name: RemovePodsViolatingNodeTaints
        args:
          includedTaints: [retiring]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeTaints]
