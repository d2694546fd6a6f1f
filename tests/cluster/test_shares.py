from hypothesis import given
from hypothesis import strategies as st

from resight.cluster.shares import Share, divide


def test_a_gpu_is_shared_by_few_workers_which_come_first():
    shares = divide([Share("plain", "", 2), Share("fast", "", 32, gpus=1)], tasks=100)
    assert [share.node for share in shares] == ["fast", "plain", "fast", "plain", "fast", "fast"]
    assert (shares[0], shares[1]) == (Share("fast", "", 8, 0.25), Share("plain", "", 1))


@given(st.lists(st.tuples(st.integers(1, 96), st.integers(0, 8)), max_size=4), st.integers(0, 500))
def test_every_node_has_workers_and_room_for_them(sizes, tasks):
    nodes = [Share(str(number), "", cores, gpus) for number, (cores, gpus) in enumerate(sizes)]
    shares = divide(nodes, tasks)
    for node in nodes:
        own = [share for share in shares if share.node == node.node]
        assert own and all(share.cores >= 1 and bool(share.gpus) == bool(node.gpus) for share in own)
        assert sum(share.cores for share in own) <= node.cores
        assert sum(share.gpus for share in own) <= node.gpus + 1e-9
