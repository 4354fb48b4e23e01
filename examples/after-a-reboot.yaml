# A small cluster after a node's reboot: that node is empty, and most services have one replica.
# Each replacement is Ready before its old pod goes. That needs `patch` on pods, which the chart then grants.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Improve
  maxUnavailablePerWorkload: 25%
  minAvailablePerWorkload: 1
  honorOptOuts: true
  pauseWhen: {unreadyNodes: 0}
moves:
  surge: WhenNeeded
profiles:
  - name: after-a-reboot
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      - name: RemoveDuplicates
      - name: LowNodeUtilization
        args:
          useDeviationThresholds: true
          thresholds: {cpu: 0, memory: 0}
          targetThresholds: {cpu: 10, memory: 10}
    plugins:
      balance:
        enabled: [RemoveDuplicates, LowNodeUtilization]
