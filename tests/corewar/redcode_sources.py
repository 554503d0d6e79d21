"""Seeded sources that use every part of the language, often in ways that are not quite legal."""

import random

from corewar.warrior import MODE_SYMBOLS, Modifier, Opcode

OPERATORS = [*"+-+-**/%<>", "==", "!=", "<=", ">=", "&&", "||"]
PREDEFINED = ["CORESIZE", "MAXLENGTH", "MINDISTANCE", "PSPACESIZE", "VERSION", "CURLINE"]
DEBRIS = [
    *"#$@<>*{}(),.:;&|!=-\\ \t",
    "for",
    "rof",
    "equ",
    "end",
    "org",
    "dat",
    "0",
    "7",
    "i",
    "\n",
]


def expression(rng, names=(), operators=4, depth=2):
    def operand():
        sign = rng.choice(["", "", "", "", "", "-", "-", "+", "!", "--"])
        kind = rng.random()
        if kind < 0.15 and depth:
            target = rng.choice(["", "", "", "x=", "Y = "])
            return f"{sign}({target}{expression(rng, names, operators, depth - 1)})"
        if kind < 0.5 and names:
            return sign + rng.choice(names)
        return sign + (rng.choice("xyX") if kind > 0.95 else str(rng.randint(1, 12)))

    text = operand()
    for _ in range(rng.randint(0, operators)):
        gap = rng.choice(["", "", " "])
        text += gap + rng.choice(OPERATORS) + gap + operand()
    return text


def arithmetic(seed):
    rng = random.Random(seed)
    return f"dat {expression(rng, operators=7, depth=1)}, {expression(rng, operators=3)}\n"


def program(seed):
    return _Writer(random.Random(seed)).program()


def damaged(seed):
    rng = random.Random(seed)
    text = program(seed)
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(text))
        piece = rng.choice(["", "", rng.choice(DEBRIS), f" {rng.choice(DEBRIS)} "])
        text = text[:at] + piece + text[at + rng.choice([0, 1, 1, 4]) :]
    return text + "\n\n"


class _Writer:
    def __init__(self, rng):
        self.rng = rng
        self.labels = rng.sample(["top", "Top", "_gate", "b", "ptr2", "loop"], rng.randint(1, 4))
        self.constants = rng.sample(["step", "gap", "k"], rng.randint(0, 3))
        self.unplaced = list(self.labels)
        self.counters = []
        self.macros = []
        self.blocks = 0

    def program(self):
        rng = self.rng
        parts = [self.part() for _ in range(rng.randint(1, 6))]
        parts += [f"{label} {self.instruction()}" for label in self.unplaced]
        for index, name in enumerate(self.constants):
            text = expression(rng, self.labels + self.constants[:index], 2, 1)
            parts.insert(rng.randint(0, len(parts)), f"{name} {self.cased('equ')} {text}")
        head = rng.choice(["", "", ";redcode-94\n", "From: me\nSubject: 1 + 1\n\n;redcode\n"])
        tail = rng.choice(
            ["", "end", f"END {self.labels[0]}", "end 1\nthanks, 2 all", ";redcode\n?"]
        )
        return head + "\n".join([*parts, tail, ""])

    def part(self):
        kinds = [self.labelled] * 6 + [self.loop, self.loop, self.macro, self.aside]
        return self.rng.choice(kinds)()

    def cased(self, word):
        return self.rng.choice([word.lower(), word.upper(), word.capitalize()])

    def value(self):
        names = (self.labels + self.constants + self.counters * 2) * 2
        return expression(self.rng, [*names, self.rng.choice(PREDEFINED)], 1, 1)

    def operand(self):
        return self.rng.choice(["", "", *MODE_SYMBOLS]) + self.rng.choice(["", " "]) + self.value()

    def opcode(self):
        modifier = self.rng.choice(["", "", ".", ".", ".", " . "])
        name = self.cased(self.rng.choice(list(Opcode)).name)
        return name + (modifier and modifier + self.cased(self.rng.choice(list(Modifier)).name))

    def instruction(self):
        rng = self.rng
        if rng.random() < 0.2:
            return f"{rng.choice(['dat', 'jmp', 'spl', 'nop'])} {self.operand()}"
        gap = rng.choice([" ", " ", " ", "\t", " \\\n"])
        return f"{self.opcode()}{gap}{self.operand()},{gap}{self.operand()}"

    def label(self):
        if self.counters or not self.unplaced or self.rng.random() < 0.4:
            return ""
        return self.unplaced.pop() + self.rng.choice([" ", ": ", ":", "\n", " ; note\n"])

    def labelled(self):
        if self.macros and self.rng.random() < 0.5:
            name, rest = self.rng.choice(self.macros)
            return f"{self.label()}{name} {rest()}"
        return self.label() + self.instruction() + self.rng.choice(["", "", " ; for; end"])

    def loop(self):
        rng = self.rng
        if len(self.counters) == 2:
            return self.instruction()
        label, counter = self.label(), "ij"[len(self.counters)]
        count = rng.choice(["0", "1", "2", "3", "CURLINE<3", "(x=x+1)%3", *self.counters])
        self.counters.append(counter)
        self.blocks += 1
        cell = "&".join([f"c{self.blocks}_", *self.counters])
        body = [self.part() for _ in range(rng.randint(0, 2))]
        body.insert(rng.randint(0, len(body)), f"{cell} mov.i {cell}, {self.value()}")
        self.counters.pop()
        return "\n".join([f"{label}{counter} {self.cased('for')} {count}", *body, "rof"])

    def macro(self):
        if self.counters:
            return self.instruction()
        name, one = f"macro{len(self.macros)}", self.instruction
        body, rest = self.rng.choice(
            [
                ([one(), one()], str),
                (["", one(), "n for 2", f"dat n, {self.value()}", "rof"], str),
                ([self.opcode()], lambda: f"{self.operand()}, {self.operand()}"),
                ([one(), f"{self.opcode()} {self.operand()},"], self.operand),
            ]
        )
        self.macros.append((name, rest))
        return name + "".join(f" equ {line} \n" for line in body)

    def aside(self):
        return self.rng.choice(
            [
                f";assert {self.value()}",
                "; assert CORESIZE % 4 == 0 ; why",
                f"org {self.rng.choice([*self.labels, '0', '1'])}",
                f"pin {self.value()}",
                "for 0\nfree text, with 1 or 2 signs!\nrof",
                f"{self.labels[0]} dat 1, 2",
            ]
        )
