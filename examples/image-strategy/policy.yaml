apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Fit
  maxUnavailablePerWorkload: 1
profiles:
  - name: withdrawn-images
    pluginConfig:
      - name: RemovePodsRunningImages
        args:
          imagePatterns: ["*/proxy:1.*"]
          namespaces: {exclude: [kube-system]}
    plugins:
      deschedule:
        enabled: [RemovePodsRunningImages]
