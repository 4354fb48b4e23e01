"""Asking the API server whom it takes a client for."""

import base64

from tests.reading.clients import client_of

ACCOUNT = "system:serviceaccount:default:"


def user_info(client):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    reply = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body=review, limited=False)
    return reply.json()["status"]["userInfo"]


def whoami(client):
    return user_info(client)["username"]


def user_of(kubeconfig):
    with client_of(kubeconfig) as client:
        return whoami(client)


def encoded(data):
    return base64.b64encode(data).decode()
