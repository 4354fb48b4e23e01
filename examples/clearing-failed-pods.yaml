# Remove failed pods that are more than an hour old. Those of Jobs stay, for their logs.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  minAvailablePerWorkload: 1
  honorOptOuts: true
  pauseWhen: {unreadyNodes: 20%}
maxNoOfPodsToEvictTotal: 100
profiles:
  - name: clearing-failed-pods
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            # The kubelet has emptied a failed pod's emptyDirs already. Add no other strategy to this profile.
            defaultDisabled: [FailedBarePods, PodsWithLocalStorage]
      - name: RemoveFailedPods
        args:
          minPodLifetimeSeconds: 3600
          excludeOwnerKinds: [Job]
    plugins:
      deschedule:
        enabled: [RemoveFailedPods]
