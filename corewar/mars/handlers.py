"""The inner loop, as threaded code: each handler ends by jumping to the next turn's handler.

Most of a battle's time goes to jumps that the CPU predicted wrongly, and a wrong guess lasts until
the true target is known. So a turn's process and handler are fetched two turns early and passed
along in registers. Two things make that fetch stale: a MOV.I onto the very cell, and a warrior
that is alone, whose next process depends on this turn. Both start afresh from `resume`.

There are two tables of handlers. The measuring ones, which also cope with being alone, serve one
warrior at most, so they are few and unspecialised.
"""

import platform
from typing import Any, NamedTuple

from llvmlite import ir  # type: ignore[import-untyped]

from corewar.mars.cells import CELL_BYTES, Part, Variant, handler_numbers
from corewar.mars.emitter import WORD, Emitter, Value
from corewar.mars.seat import SLOT_BYTES, Seat
from corewar.mars.semantics import Turn


class Registers(NamedTuple):
    """The arguments of every handler. It returns the clock: zero, unless a warrior died."""

    core: Value
    size: Value
    seat: Value
    clock: Value
    address: Value
    next_address: Value
    next_handler: Value


_HANDLER = ir.FunctionType(WORD, [WORD] * len(Registers._fields))
# x86-64's usual conventions have too few argument registers, and make a handler save others.
_CONVENTION = "ghccc" if platform.machine().lower() in ("x86_64", "amd64") else ""


def call_resume(builder: Any, core: Any, size: Any, seat: Any, clock: Any) -> Any:
    """Emit a call that plays from `seat`'s turn until a warrior dies or the clock reaches zero."""
    unused = [WORD(ir.Undefined)] * 3
    return builder.call(
        _resume(builder.module), [core, size, seat, clock, *unused], cconv=_CONVENTION
    )


def handler_table(builder: Any, measuring: bool) -> Any:
    """Emit the handlers, and give the address of their table."""
    module = builder.module
    variants = [each.widened() if measuring else each for each in handler_numbers()]
    handlers = {each: _handler(module, each, measuring) for each in dict.fromkeys(variants)}
    entries = ir.Constant.literal_array([handlers[each] for each in variants])
    table = ir.GlobalVariable(module, entries.type, module.get_unique_name("handlers"))
    table.initializer, table.global_constant, table.linkage = entries, True, "internal"
    return builder.ptrtoint(table, WORD)


def _function(module: Any, name: str) -> tuple[Any, Emitter, Registers]:
    function = ir.Function(module, _HANDLER, name)
    function.linkage, function.calling_convention = "internal", _CONVENTION
    function.attributes.add("noinline")
    function.attributes.add("nounwind")
    emit = Emitter(function)
    return function, emit, Registers(*emit.arguments)


def _resume(module: Any) -> Any:
    if "resume" in module.globals:
        return module.globals["resume"]
    function, _, now = _function(module, "resume")

    def fetch(seat: Value, clock: Value) -> tuple[Value, Value]:
        return _fetch(now.core, _get(seat, Seat.HEAD), clock, _get(seat, Seat.HANDLERS))

    address, handler = fetch(now.seat, now.clock)
    after = fetch(_get(now.seat, Seat.NEXT), now.clock + _get(now.seat, Seat.TICK))
    _jump(handler, Registers(now.core, now.size, now.seat, now.clock, address, *after))
    return function


def _handler(module: Any, variant: Variant, measuring: bool) -> Any:
    name = ".".join(["measuring" if measuring else "plain", *(part.name for part in variant)])
    function, emit, now = _function(module, name)
    builder = emit.builder
    turn = Turn(
        emit,
        now.core,
        now.size,
        now.seat,
        now.clock,
        measuring,
        lambda: builder.ret(now.clock.llvm),
    )
    overwritten = turn.execute(variant, now.address)

    ahead = _fetch(
        now.core, _get(now.seat, Seat.AHEAD), now.clock, _get(now.seat, Seat.AHEAD_HANDLERS)
    )
    seat, clock = _get(now.seat, Seat.NEXT), now.clock + _get(now.seat, Seat.TICK)
    then = Registers(now.core, now.size, seat, clock, now.next_address, *ahead)
    with emit.when(clock.equals(0), likely=False):
        builder.ret(clock.llvm)
    stale = [seat.equals(now.seat)] if measuring else []
    if overwritten is not None:
        stale.append(overwritten.equals(now.next_address))
    for condition in stale:
        with emit.when(condition, likely=False):
            _jump(Value(emit, builder.ptrtoint(_resume(module), WORD)), then)
    _jump(now.next_handler, then)
    return function


def _get(seat: Value, word: Seat) -> Value:
    return seat.emit.load(seat + 8 * word, 8)


def _fetch(core: Value, queue: Value, clock: Value, handlers: Value) -> tuple[Value, Value]:
    """The address that a queue runs at `clock`, and the handler for what lies there."""
    emit = core.emit
    address = emit.load(queue + clock * SLOT_BYTES, SLOT_BYTES)
    number = emit.load(core + address * CELL_BYTES + Part.HANDLER, SLOT_BYTES)
    return address, emit.load(handlers + number * 8, 8)


def _jump(handler: Value, registers: Registers) -> None:
    builder = handler.emit.builder
    function = builder.inttoptr(handler.llvm, _HANDLER.as_pointer())
    arguments = [register.llvm for register in registers]
    builder.ret(builder.call(function, arguments, cconv=_CONVENTION, tail="musttail"))
