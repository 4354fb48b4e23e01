"""The API server goes away, or the process is told to."""

import threading

from testbed.builders import READ_AND_EVICT, pod
from testbed.lab import free_port, wait_until
from testbed.process import SUMMARY
from tests.running.proxy import HANG_UP, refusal
from tests.running.scenes import NODES, events, misplaced, once, taints, terminating

TOKEN_REQUEST = "/api/v1/namespaces/default/serviceaccounts/robot/token"


def test_a_single_run_that_loses_the_server_says_what_was_done_and_fails(lab, proxy, start):
    lab.load([*NODES, *misplaced(*"abcdef")])

    def die():
        wait_until(lambda: len(events(lab)) == 2)
        lab.stop("kube-apiserver")

    proxy.intercept = once(die, lambda request: request.evicts == "c")

    run = start(kubeconfig=proxy.kubeconfig)

    assert run.exit_code() == 1
    [summary] = run.logged(SUMMARY)
    assert (summary["totalEvicted"], summary["failed"], summary["untried"], summary["result"]) == (2, 1, 3, "error")
    assert "default/c" in run.errors[-1]


def test_a_loop_evicts_nothing_from_a_stale_view_and_carries_on_after_a_restart(lab, proxy, loop):
    lab.load([*NODES, *misplaced(*"abcdef")])
    watches_may_return = threading.Event()

    def restart():
        proxy.intercept = lambda request: (
            HANG_UP if request.method == "GET" and not watches_may_return.is_set() else None
        )
        lab.stop("kube-apiserver")

    proxy.intercept = once(restart, lambda request: request.evicts == "c")
    run = loop(kubeconfig=proxy.kubeconfig)
    run.until_logged("cut short")
    assert run.get("/readyz")[0] == 503
    assert run.get("/healthz") == (200, "ok")
    assert run.metric("view_current") == 0

    lab.start_apiserver()
    for name in "cde":
        tolerant = {"spec": {"tolerations": [*lab.pods()[name]["spec"]["tolerations"], {"operator": "Exists"}]}}
        lab.call("PATCH", f"/api/v1/namespaces/default/pods/{name}", tolerant)
    watches_may_return.set()

    run.until(lambda: "f" in run.evicted)
    assert terminating(lab) == ["a", "b", "f"]
    assert run.get("/readyz") == (200, "ok")
    assert run.terminate() == 0


def test_a_loop_waits_for_a_server_that_is_down_at_its_start(lab, loop):
    lab.load([*NODES, *misplaced("a")])
    lab.stop("kube-apiserver")

    run = loop()

    run.until_logged("No cycle runs until")
    assert (run.get("/healthz")[0], run.get("/readyz")[0]) == (200, 503)
    lab.start_apiserver()
    run.until(lambda: run.evicted == ["a"])


def test_a_single_run_tries_briefly_for_a_server_that_is_down(lab, start, tmp_path):
    nowhere = f"https://127.0.0.1:{free_port()}"

    run = start(kubeconfig=lab.write_kubeconfig(tmp_path / "config", lab.token, server=nowhere))

    assert run.exit_code() == 1
    assert run.logged("trying again")
    assert [nowhere in error for error in run.errors] == [True]


def test_a_single_run_outlasts_a_throttled_list(lab, proxy, start):
    lab.load([*NODES, *misplaced("a")])
    proxy.intercept = once(lambda: refusal(429, "Too many requests", 1), lambda request: "/pods?" in request.path)

    assert start(kubeconfig=proxy.kubeconfig).exit_code() == 0
    assert terminating(lab) == ["a"]


def test_a_kind_that_a_protection_rests_on_must_be_readable(lab, start, loop):
    lab.load([*NODES, *misplaced("a")])
    options = {"policy": taints({"ignorePodsWithoutPDB": True}), "kubeconfig": lab.grant(READ_AND_EVICT)}

    for run in (start(**options), loop(**options)):
        assert run.exit_code() == 1
        assert ["poddisruptionbudgets" in error for error in run.errors] == [True]
    assert terminating(lab) == []


def test_a_loop_under_the_least_role_becomes_ready_and_warns_once(lab, loop):
    lab.load([*NODES, *misplaced("a")])
    run = loop(policy=taints(owner="platform"), kubeconfig=lab.grant(READ_AND_EVICT))
    run.run_cycles(1)
    lab.load(misplaced("b"))
    run.until(lambda: run.evicted == ["a", "b"])
    run.run_cycles(3)

    assert run.get("/readyz") == (200, "ok")
    for words in ("unknown key", "disruption budgets", "leave no Events"):
        assert len(run.logged(words)) == 1, words


def test_sigterm_during_a_cycle_gives_one_summary_and_no_error(lab, start):
    lab.load([*NODES, *misplaced(*(f"pod-{number:02}" for number in range(60)))])
    run = start("--client-connection-qps=3")
    run.until_logged("Evicted pod", 2)

    assert run.terminate() == 0

    [summary] = run.logged(SUMMARY)
    assert summary["totalEvicted"] == len(terminating(lab)) == len(events(lab)) == 60 - summary["untried"] < 60
    assert not run.errors


def test_sigterm_does_not_wait_for_a_server_that_hangs(lab, proxy, start, loop):
    lab.load([*NODES, *misplaced("a"), pod("b", "new")])
    cases = [(start, "/pods?"), (start, "/eviction"), (loop, "/pods?"), (loop, "/eviction"), (start, "/events")]
    for begin, hanging in cases:
        reached = threading.Event()

        def hang(request, hanging=hanging, reached=reached):
            if hanging in request.path:
                reached.set()
                proxy.closing.wait()
                return HANG_UP
            return None

        proxy.intercept = hang
        run = begin(kubeconfig=proxy.kubeconfig)
        run.until(reached.is_set)

        assert run.terminate() == 0
        assert not run.errors
        assert bool(run.logged("may have been evicted")) == (hanging == "/eviction")


def test_a_loop_carries_on_when_its_token_is_rotated(lab, proxy, loop, tmp_path):
    lab.load(NODES)
    lab.grant(READ_AND_EVICT, user="system:serviceaccount:default:robot")
    token = tmp_path / "token"
    token.write_text(lab.account_token("robot"))
    run = loop(kubeconfig=lab.write_kubeconfig(tmp_path / "config", {"tokenFile": str(token)}, server=proxy.url))
    run.run_cycles(1)

    expired = token.read_text()
    token.write_text(lab.call("POST", TOKEN_REQUEST, {"spec": {"expirationSeconds": 7200}})["status"]["token"])
    assert token.read_text() != expired
    proxy.intercept = lambda request: refusal(401, "Unauthorized") if request.token == expired else None
    proxy.cut()
    lab.load(misplaced("a"))

    run.until(lambda: run.evicted == ["a"])
