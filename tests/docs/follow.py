"""Does what pages say, in one shell in an empty folder: follow.py PREFIX PAGE...

- A block whose first line is a comment with a file's name is saved under that name.
- Any other block of C or CUDA is a whole program, which must succeed on 3 PEs.
- Every line of an `sh` block must succeed, and so must each `$ ` line of a `console` block. The
  lines after that must be in its output, in any order. `...` stands for any text.
- A comment before a block may say "not run here: WHY", or "may take several tries".
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"(?ms)^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```")
RUN = "oshrun -n 3 --oversubscribe ./program"
PROGRAMS = {
    "c": ("program.c", f"gshmemcc -Wall -Wextra -Werror program.c -o program && {RUN}"),
    "cuda": (
        "program.cu",
        "gshmemcc -arch=sm_90 -cudart shared program.cu -o program -L $SIMULATOR -l:libcuda.so.1"
        f" && gshmem-sim -- {RUN}",
    ),
}
END = "end of the command:"


def start_shell(home, prefix):
    (home / "gshmem").symlink_to(prefix)
    path = f"{home}/gshmem/bin:{os.environ['PATH']}"
    settings = {"HOME": str(home), "PATH": path, "GSHMEM_TIMEOUT": "60"}
    return subprocess.Popen(
        ["bash"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=home,
        env=os.environ | settings,
    )


def fault_of(shell, command, expected):
    print(f"{{ {command}\n}} </dev/null; echo; echo {END}$?", file=shell.stdin, flush=True)
    output = []
    while not (line := shell.stdout.readline()).startswith(END):
        if not line:
            sys.exit(f"the shell has ended in: {command}")
        output.append(line.rstrip())
    patterns = [".*".join(map(re.escape, wanted.split("..."))) for wanted in expected]
    is_there = all(any(re.fullmatch(pattern, each) for each in output) for pattern in patterns)
    if line.strip() == f"{END}0" and is_there:
        return None
    return "\n".join([f"$ {command}", *output, f"{line}expected: {expected}"])


def follow(shell, home, page):
    for remark, language, text in BLOCK.findall(page.read_text()):
        name = re.match(r"(?:/\*|#) ([\w.]+\.\w+)(?: \*/)?\n", text)
        commands = []
        if remark.startswith("not run here: ") or language in ("", "text", "diff", "ini"):
            continue
        if name:
            (home / name[1]).write_text(text)
        elif language in PROGRAMS:
            (home / PROGRAMS[language][0]).write_text(text)
            commands = [[PROGRAMS[language][1]]]
        elif language == "sh":
            commands = [[line] for line in text.splitlines()]
        elif language == "console":
            commands = [part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:]]
        else:
            sys.exit(f"{page.name}: a block of {language} needs a file's name")
        for command, *expected in commands:
            for _ in range(5 if remark == "may take several tries" else 1):
                if not (fault := fault_of(shell, command, expected)):
                    break
            else:
                sys.exit(f"{page.name}: {fault}")
            print(f"{page.name}: {command}")


with tempfile.TemporaryDirectory() as folder:
    shell = start_shell(Path(folder), Path(sys.argv[1]))
    for page in map(Path, sys.argv[2:]):
        if page.parent.name == "reference":  # its prototypes are no program
            whole = page.read_text()
            page = Path(folder, page.name)
            page.write_text(whole.partition("## Example")[2])
        follow(shell, Path(folder), page)
