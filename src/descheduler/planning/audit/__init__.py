"""`check`: what is wrong with a cluster, found without a policy, and a policy that would fix it."""
