# Let other people's drains get past single replicas: a cordoned node's pods are replaced before they go.
# Run it as a loop. Give each such workload a budget of `minAvailable: 1`, or the drain evicts it first.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
guards:
  placement: Fit
  maxUnavailablePerWorkload: 25%
  minAvailablePerWorkload: 1
  honorOptOuts: true
  pauseWhen: {unreadyNodes: 20%}
moves:
  surge: WhenNeeded
profiles:
  - name: helping-drains
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      - name: DrainNodes
        args:
          maxNodes: 2
    plugins:
      deschedule:
        enabled: [DrainNodes]
