"""Run an estimator's C under GCC's address and undefined-behaviour sanitizers."""

import shutil
import subprocess
import sys

import pytest

from rlsgen.calls import converted
from rlsgen.codegen.toolchain import build, system_compiler
from rlsgen.estimator import HOST_MAIN, host_sources
from rlsgen.interface import interface_of

SANITIZED_MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include "%s"
typedef void drive_t(est_t *, size_t, size_t, void *const *);
static size_t number(void) { uint32_t value = 0; return fread(&value, 4, 1, stdin) ? value : 0; }
int main(void)
{
    drive_t *const drivers[] = {%s};
    est_t *s = malloc(sizeof *s);
    size_t count, calls = 0;
    while ((count = number())) {
        void *arrays[16] = {0};
        const size_t operation = number(), given = number();
        for (size_t i = 0; i < given; i++) {
            const size_t size = number();
            if (fread(arrays[i] = malloc(size), 1, size, stdin) != size) return 1;
        }
        drivers[operation](s, count, 0, arrays);
        for (size_t i = 0; i < given; i++) free(arrays[i]);
        calls += count;
    }
    printf("%%zu", calls);
    free(s);
}
"""


def assert_defined(spec, batches):
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("needs GCC's sanitizers")
    operations = interface_of(spec).operations
    main = SANITIZED_MAIN % (HOST_MAIN, ", ".join(f"rlsgen_drive_{operation.name}" for operation in operations))
    flags = ["-O1", "-fsanitize=address,undefined,bounds-strict", "-fno-sanitize-recover=all", "main.c", "-lm"]
    program = build(system_compiler("gcc"), flags, {**host_sources(spec), "main.c": main}, "sanitized")

    def words(*values):
        return b"".join(value.to_bytes(4, sys.byteorder) for value in values)

    script = [words(1, 0, 0)]
    for batch in batches:
        operation = interface_of(spec).operation(batch.operation)
        sizes = {"real": spec.real.size, "u32": 4, "u8": 1}
        arrays = [values.tobytes() for values in converted(spec, batch)]
        arrays += [bytes(len(batch) * out.count * sizes[out.kind]) for out in operation.outputs]
        arrays.append(bytes(len(batch) * sizes[operation.returns or "u32"]))
        script += [
            words(len(batch), operations.index(operation), len(arrays)),
            *(words(len(array)) + array for array in arrays),
        ]
    done = subprocess.run([program], input=b"".join(script), capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"%d" % (1 + sum(map(len, batches)))), done.stderr.decode()
