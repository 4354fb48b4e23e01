# Empty the idlest nodes, each wholly or not at all, so that an autoscaler can remove them.
# The cluster's scheduler must score by MostAllocated, or it would put the pods straight back.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
scheduler:
  scoringStrategy: MostAllocated
guards:
  placement: Improve
  maxUnavailablePerWorkload: 25%
  minAvailablePerWorkload: 1
  honorOptOuts: true
  pauseWhen: {unreadyNodes: 20%, pendingPods: 10}
profiles:
  - name: packing
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      - name: HighNodeUtilization
        args:
          thresholds: {cpu: 30, memory: 30}
    plugins:
      balance:
        enabled: [HighNodeUtilization]
