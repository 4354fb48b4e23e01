"""Kubernetes' protobuf encoding, read with a schema that is built from the wire forms at run time."""
