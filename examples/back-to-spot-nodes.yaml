# Pods that prefer spot nodes fell back to on-demand ones. Move them back as far as there is room, with no downtime.
# The pods need a preferred node affinity for the spot nodes' label. Surge needs `patch` on pods.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Improve
  maxUnavailablePerWorkload: 25%
  minAvailablePerWorkload: 1
  honorOptOuts: true
  cooldown: 10m
  pauseWhen: {unreadyNodes: 20%}
moves:
  surge: WhenNeeded
profiles:
  - name: back-to-spot-nodes
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeAffinity]
