"""Prints, as JSON, what generate.py needs to know of the interpreter that runs this."""

from __future__ import annotations

import dis
import json
import opcode
import re
import sys
import sysconfig

# The first match gives an instruction's kind: see enum instruction_kind in layout.h.
KINDS = [
    ("!", r"<|INSTRUMENTED_(LINE|INSTRUCTION)|ENTER_EXECUTOR"),
    ("r", r"RETURN_(VALUE|CONST)"),
    ("x", r"RAISE_VARARGS|RERAISE"),
    ("f", r"MAKE_FUNCTION"),
    ("i", r"FOR_ITER|SEND|YIELD_FROM"),
    (
        ".",
        r"CACHE|NOP|NOT_TAKEN|RESUME|JUMP|POP_JUMP|POP_TOP|POP_BLOCK|POP_EXCEPT|PUSH_|ROT_|DUP_"
        r"|SWAP|COPY$|(LOAD|STORE)_(FAST|DEREF|CONST)|LOAD_(SMALL_INT|GLOBAL|CLOSURE)|IS_OP|KW_NAMES"
        r"|EXTENDED_ARG|BUILD_(LIST|TUPLE)$|LIST_APPEND|MAKE_|YIELD_VALUE|GEN_START|SETUP_FINALLY",
    ),
    ("c", r""),
]


def describe(number: int) -> tuple[str, int]:
    name = getattr(dis, "_all_opname", dis.opname)[number]
    name = getattr(dis, "deoptmap", {}).get(name, name)
    plain = name.replace("INSTRUMENTED_", "")
    if plain not in dis.opmap:
        plain = name
    caches = getattr(opcode, "_inline_cache_entries", {})
    count = caches[dis.opmap.get(plain, 0)] if isinstance(caches, list) else caches.get(plain, 0)
    return next(kind for kind, pattern in KINDS if re.match(pattern, plain)), count


if __name__ == "__main__":
    instructions = [describe(number) for number in range(256)]
    description = {
        "minor": sys.version_info.minor,
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "include": sysconfig.get_path("include"),
        "kinds": "".join(kind for kind, _ in instructions),
        "caches": "".join(chr(ord("0") + count) for _, count in instructions),
    }
    print(json.dumps(description))
