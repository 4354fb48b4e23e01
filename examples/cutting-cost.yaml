# Free the dearest nodes under the default scheduler, with no downtime, so that an autoscaler can remove them.
# Put in your own instance types and prices. Steering needs `patch` on nodes, and surge `patch` on pods.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Improve
  maxUnavailablePerWorkload: 25%
  minAvailablePerWorkload: 1
  honorOptOuts: true
  pauseWhen: {unreadyNodes: 20%, pendingPods: 10}
moves:
  surge: WhenNeeded
  steer: true
profiles:
  - name: cutting-cost
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      - name: Consolidate
        args:
          targetThresholds: {cpu: 85, memory: 85}
          costs:
            # The second label tells spot nodes from others. On EKS it is eks.amazonaws.com/capacityType, and the keys are
            # like m6i.xlarge/SPOT and m6i.xlarge/ON_DEMAND.
            label: [node.kubernetes.io/instance-type, cloud.google.com/gke-spot]
            perHour:
              standard-4: 0.2
              standard-8: 0.4
              standard-16: 0.8
              standard-4/true: 0.07
              standard-8/true: 0.14
              standard-16/true: 0.28
    plugins:
      balance:
        enabled: [Consolidate]
