# New nodes stay empty until pods are recreated. Move pods from the busy nodes to the idle ones.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Improve
  maxUnavailablePerWorkload: 25%
  minAvailablePerWorkload: 1
  honorOptOuts: true
  pauseWhen: {unreadyNodes: 20%}
profiles:
  - name: after-adding-nodes
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 30, memory: 30}
          targetThresholds: {cpu: 60, memory: 60}
    plugins:
      balance:
        enabled: [LowNodeUtilization]
