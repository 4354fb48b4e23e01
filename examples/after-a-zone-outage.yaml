# Replicas crowd into the zones that stayed up. Spread them again, once the outage is really over.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Improve
  maxUnavailablePerWorkload: 25%
  minAvailablePerWorkload: 1
  honorOptOuts: true
  cooldown: 10m
  pauseWhen: {unreadyNodes: 10%}
profiles:
  - name: after-a-zone-outage
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      # Workloads with a spread constraint, hard or soft.
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
          constraints: [DoNotSchedule, ScheduleAnyway]
      # Workloads with a preferred anti-affinity, as most charts write it.
      - name: RemovePodsViolatingPreferredPodAffinity
      # Workloads with no rule at all.
      - name: RemoveDuplicates
        args:
          topologyKey: topology.kubernetes.io/zone
          excludeOwnerKinds: [DaemonSet, Job]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingPreferredPodAffinity]
      balance:
        enabled: [RemovePodsViolatingTopologySpreadConstraint, RemoveDuplicates]
