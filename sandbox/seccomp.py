"""The system calls refused under bubblewrap, as a classic BPF program.

Namespaces do the isolating. This closes what they leave open: sockets (virtual-machine sockets
have no namespace), the kernel's keyrings, new namespaces, and memory that no process is charged
for. The numbers are those of the kernel's unistd headers.
"""

import errno
import struct

from sandbox.session import SandboxError

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # column, audit architecture
_REFUSED = {
    "socket": (41, 198),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "unshare": (272, 97),
    "setns": (308, 268),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "vmsplice": (278, 75),
    "setsockopt": (54, 208),
    "setpriority": (141, 140),
    "sched_setscheduler": (144, 119),
    "sched_setattr": (314, 274),
    "ptrace": (101, 117),
    "syslog": (103, 116),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
}
_CLONE, _MMAP, _CLONE3 = (56, 220), (9, 222), 435
_CLONE_NEWUSER = 0x10000000
_SHARED_ANONYMOUS = 0x01 | 0x20
_X32_CALLS = 0x40000000

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data


def filter_for(machine: str) -> bytes:
    if machine not in _MACHINES:
        raise SandboxError(f"it is supported on x86_64 and aarch64, not {machine}")
    column, architecture = _MACHINES[machine]
    refuse = _step(_RETURN, _FAIL_WITH | errno.EPERM)
    allow = _step(_RETURN, _ALLOW)

    def refuse_flags(call: int, argument: int, flags: int) -> list[bytes]:
        return [
            _step(_IF_EQUAL, call, else_skip=5),
            _step(_LOAD, _ARGUMENTS + 8 * argument),
            _step(_AND, flags),
            _step(_IF_EQUAL, flags, else_skip=1),
            refuse,
            allow,
        ]

    program = [_step(_LOAD, _ARCHITECTURE), _step(_IF_EQUAL, architecture, then_skip=1), refuse]
    program += [_step(_LOAD, _NUMBER), _step(_IF_AT_LEAST, _X32_CALLS, else_skip=1), refuse]
    for numbers in _REFUSED.values():
        program += [_step(_IF_EQUAL, numbers[column], else_skip=1), refuse]
    # A filter cannot read clone3's flags. Told that it is missing, libc falls back on clone.
    program += [_step(_IF_EQUAL, _CLONE3, else_skip=1), _step(_RETURN, _FAIL_WITH | errno.ENOSYS)]
    program += refuse_flags(_CLONE[column], 0, _CLONE_NEWUSER)
    program += refuse_flags(_MMAP[column], 3, _SHARED_ANONYMOUS)
    return b"".join([*program, allow])


def _step(operation: int, value: int, then_skip: int = 0, else_skip: int = 0) -> bytes:
    return struct.pack("<HBBI", operation, then_skip, else_skip, value)
