"""kube-scheduler's filters and scores on arrays, and the forecast that they give."""
