"""The process that runs the untrusted code. Like the supervisor, it travels as text."""

import io
import os
import sys

OUT_OF_MEMORY = 99


def main() -> None:
    requests, answers = os.fdopen(3, "wb"), os.fdopen(4, "rb")
    os.set_inheritable(3, False)
    os.set_inheritable(4, False)

    def receive() -> bytes:
        return answers.read(int.from_bytes(answers.read(4), "big"))

    def request(data: bytes) -> bytes:
        requests.write(len(data).to_bytes(4, "big") + data)
        requests.flush()
        return receive()

    code = receive()
    sys.stdin = io.TextIOWrapper(io.BytesIO(receive()), encoding="utf-8")
    program = type(sys)("__main__")
    vars(program)["request"] = request
    sys.modules["__main__"] = program
    try:
        exec(compile(code, "<sandbox>", "exec"), vars(program))
    except MemoryError:
        os._exit(OUT_OF_MEMORY)


if __name__ == "__main__":
    main()
