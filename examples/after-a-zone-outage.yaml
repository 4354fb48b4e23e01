# Replicas crowd into the zones that stayed up. Spread them again, once the outage is really over.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Improve
  maxUnavailablePerWorkload: 25%
  honorOptOuts: true
  cooldown: 10m
  pauseWhen: {unreadyNodes: 10%}
profiles:
  - name: after-a-zone-outage
    pluginConfig:
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
          constraints: [DoNotSchedule, ScheduleAnyway]
    plugins:
      balance:
        enabled: [RemovePodsViolatingTopologySpreadConstraint]
