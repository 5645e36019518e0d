"""Takes the races out of a run.

TF1 updates a variable in place, while other ops of the same run may still be reading it: a loss beside its
train op, or the gradient of an earlier layer. What the program means is that all of them read the old value.
"""

from typing import Any, Dict, Sequence

from tfshim.verify.probe import randomness

_VARIABLES = ("Variable", "VariableV2", "RefSwitch", "RefEnter")


def in_order(session: Any, fetches: Sequence[Any], feeds: Dict[Any, Any]) -> Dict[Any, Any]:
    """`feeds`, with the value of each fetch and each operand of an update that need wait for no update."""
    reach = randomness.reach(fetches, list(feeds))
    writes = reach.writes()
    if not writes or reach.random or not reach.repeatable:
        return feeds
    late, graph, fed = randomness.downstream(writes, reach.ops), session.graph, set(map(id, feeds))
    wanted = [*fetches, *(tensor for op in writes for tensor in list(op.inputs)[1:])]
    early = {
        id(tensor): tensor
        for tensor in wanted
        if hasattr(tensor, "dtype")
        and tensor.dtype.is_floating
        and tensor.op.type not in _VARIABLES
        and id(tensor) not in fed
        and tensor.op not in late
        and graph.is_fetchable(tensor.op)
        and graph.is_feedable(tensor)
    }
    tensors = list(early.values())
    return {**feeds, **dict(zip(tensors, session.run(tensors, feeds)))} if tensors else feeds
