apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Fit
  maxUnavailablePerWorkload: 1
  minAvailablePerWorkload: 1
  honorOptOuts: true
  pauseWhen: {unreadyNodes: 20%}
profiles:
  - name: withdrawn-images
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      - name: RemovePodsRunningImages
        args:
          imagePatterns: ["*/proxy:1.*"]
          namespaces: {exclude: [kube-system]}
    plugins:
      deschedule:
        enabled: [RemovePodsRunningImages]
