"""Copies out of a trace just the operations that some outputs need, once each."""

from typing import Any, Dict, Hashable, Iterator, List, Optional, Sequence, Set

import tensorflow as tf

_SEED_STRIDE = 7919
_READS = (
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "VariableShape",
    "VarIsInitializedOp",
    "Identity",
)
_WRITES = ("Assign", "ResourceApply", "ResourceSparse", "ResourceScatter", "ResourceStridedSliceAssign")


class MissingArgument(tf.errors.InvalidArgumentError, TypeError):  # type: ignore[misc]
    """A `TypeError` as for any function, and also what a session raised for a missing feed."""


class Slice:
    """What `outputs` (tensors and operations) depend on, up to the tensors or variables in `inputs`."""

    def __init__(self, graph: Any, outputs: Sequence[Any], inputs: Sequence[Any]) -> None:
        self._graph = graph
        self._outputs = outputs
        self._captured = {id(inner): outer for outer, inner in graph.captures}
        self._cuts = [self._cut_at(value) for value in inputs]
        self._given = {id(tensor) for tensors in self._cuts for tensor in tensors} | set(self._captured)
        self.operations = _reads_first(self._needed())

    def _cut_at(self, value: Any) -> List[Any]:
        if not isinstance(value, tf.Variable):
            return [value]
        handles = [inner for outer, inner in self._graph.captures if outer is value.handle]
        users = [op for handle in handles for op in handle.consumers()]
        if any(op.type != "ReadVariableOp" and op.type in _READS for op in users):
            raise ValueError(f"The variable {value.name} is read in parts, so it cannot be an argument")
        return [op.outputs[0] for op in users if op.type == "ReadVariableOp"]

    def _producers(self, values: Sequence[Any]) -> Iterator[Any]:
        for value in values:
            if not isinstance(value, tf.Operation):
                if id(value) not in self._given:
                    yield value.op
            elif not value.outputs or any(id(output) not in self._given for output in value.outputs):
                yield value

    def _needed(self) -> Dict[Any, List[Any]]:
        """Each needed operation with those it waits for, which come before it."""
        waits: Dict[Any, List[Any]] = {}
        done: Dict[Any, List[Any]] = {}
        stack = list(self._producers(self._outputs))[::-1]
        while stack:
            op = stack[-1]
            if op in waits:
                done.setdefault(stack.pop(), waits[op])
                continue
            if op.type == "Placeholder":
                message = f"No value was given for the argument {op.name!r}, of shape {op.outputs[0].shape}"
                raise MissingArgument(None, None, message)
            waits[op] = list(self._producers([*op.inputs, *op.control_inputs]))
            stack.extend(before for before in reversed(waits[op]) if before not in waits)
        return done

    def captured(self) -> List[Any]:
        """The eager tensors, such as the handles of variables, that the operations read."""
        return [self._captured[id(x)] for op in self.operations for x in op.inputs if id(x) in self._captured]

    def signature(self) -> Hashable:
        """Equal for two slices that compute the same, though their operations were made apart."""
        places: Dict[int, Hashable] = {key: key for key in self._captured}
        for number, tensors in enumerate(self._cuts):
            places.update((id(tensor), ("input", number)) for tensor in tensors)
        steps = []
        for number, op in enumerate(self.operations):
            attrs = op.node_def.attr
            written = tuple((key, attrs[key].SerializeToString()) for key in sorted(attrs))
            # An operation with a seed has a stream of its own.
            identity = op.name if is_seeded(attrs) else None
            sources = tuple(places.get(id(x)) for x in (*op.inputs, *op.control_inputs))
            steps.append((op.type, identity, written, sources))
            for index, each in enumerate([op, *op.outputs]):
                places.setdefault(id(each), (number, index))
        return tuple(steps), tuple(places.get(id(output)) for output in self._outputs)

    def copy(self, arguments: Sequence[Any], times_copied: Optional[Dict[str, int]] = None) -> List[Any]:
        """Make the operations again in the function that is being traced. An operation's result is None."""
        target = tf.compat.v1.get_default_graph()
        copies = {id(tensor): value for tensors, value in zip(self._cuts, arguments) for tensor in tensors}

        def copy_of(tensor: Any) -> Any:
            if id(tensor) not in copies:
                copies[id(tensor)] = target.capture(self._captured[id(tensor)])
            return copies[id(tensor)]

        for function in self._graph._functions.values():
            target._add_function(function)
        for op in self.operations:
            attrs = {key: value for key, value in op.node_def.attr.items() if key != "_class"}
            if times_copied is not None and is_seeded(attrs):
                # One seeded operation had one stream. Its copies must not all draw the same numbers.
                attrs["seed2"].i += times_copied.get(op.name, 0) * _SEED_STRIDE
                times_copied[op.name] = times_copied.get(op.name, 0) + 1
            inputs = [copy_of(tensor) for tensor in op.inputs]
            waits = [copies[id(before)] for before in op.control_inputs if id(before) in copies]
            with target.control_dependencies(waits), target.device(op.device):
                new = target.create_op(
                    op.type, inputs, [out.dtype for out in op.outputs], name=op.name, attrs=attrs
                )
            copies[id(op)] = new
            for old_output, new_output in zip(op.outputs, new.outputs):
                copies.setdefault(id(old_output), new_output)
        return [None if isinstance(output, tf.Operation) else copy_of(output) for output in self._outputs]


def is_seeded(attrs: Any) -> bool:
    return "seed2" in attrs and bool(attrs["seed"].i or attrs["seed2"].i)


def _reads_first(waits: Dict[Any, List[Any]]) -> List[Any]:
    """Order operations so that each comes before every write that it does not wait for.

    A `tf.function` touches a variable in the order of its operations. So a loss beside its training
    step is the loss before the step, and two steps both start from the old weights.

    Of two writes, the one that is sooner ready goes first, as in a session. Otherwise `w.assign(clip(w))`,
    fetched beside a training step, would put back the old weights after the step.
    """
    writes_before: Dict[Any, int] = {}
    depth: Dict[Any, int] = {}
    writes: Set[Any] = set()
    for op, earlier in waits.items():
        writes_before[op] = max([writes_before[other] + (other in writes) for other in earlier], default=0)
        depth[op] = 1 + max([depth[other] for other in earlier], default=0)
        if op.type not in _READS and any(tensor.dtype == tf.resource for tensor in op.inputs) and _writes(op):
            writes.add(op)
    return sorted(waits, key=lambda op: (writes_before[op], depth[op] if op in writes else 0))


def _writes(op: Any) -> bool:
    """Whether an operation that takes a resource changes it. A branch or a loop does if its body does."""
    bodies = _bodies_of(op.node_def)
    return not bodies or any(_body_writes(op.graph, name) for name in bodies)


def _body_writes(graph: Any, name: str) -> bool:
    function = graph._get_function(name)
    definition = getattr(function, "cached_definition", None) or function.definition
    return any(
        node.op.startswith(_WRITES) or any(_body_writes(graph, inner) for inner in _bodies_of(node))
        for node in definition.node_def
    )


def _bodies_of(node: Any) -> List[str]:
    return [body.name for attr in node.attr.values() for body in (attr.func, *attr.list.func) if body.name]
