"""Compiles dumped kernels for NVIDIA's and AMD's GPUs, which takes neither.

A product whose registers spill fails. It exits with 77 if there is no compiler for either.
"""

import argparse
import ctypes
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, product
from pathlib import Path

NVIDIA = ("sm_80", "sm_90", "sm_100")
AMD = ("gfx90a", "gfx942", "gfx1100")
CLANG = "clang-19"
SKIPPED = 77


def load_nvrtc():
    try:
        return ctypes.CDLL(f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/lib64/libnvrtc.so")
    except OSError:
        return None


def compile_cuda(source, target):
    nvrtc, program, size = load_nvrtc(), ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kiln.cu", 0, None, None)
    words = f"--gpu-architecture={target} --fmad=false --ftz=true --disable-warnings -Xptxas=-v"
    options = [word.encode() for word in words.split()]
    code = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*options)
    )
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    if code or not size.value:
        return log.value.decode()
    spills = dict(
        re.findall(r"properties for (k\d+)\n.* (\d+) bytes spill stores", log.value.decode())
    )
    kernels = re.findall(r"^KERNEL\(\d+\) (k\d+)(.*?)^}", source, re.MULTILINE | re.DOTALL)
    return ", ".join(
        f"the product {name} spills {spills[name]} bytes"
        for name, text in kernels
        if "sums[" in text and int(spills[name])
    )


def compile_hip(source, target):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kernels.hsaco")
        flags = "-x hip --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc -O2 -w"
        command = [CLANG, *flags.split(), f"--offload-arch={target}", "-o", output, "-"]
        run = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
        return (
            ""
            if run.returncode == 0 and output.read_bytes()[1:4] == b"ELF"
            else run.stderr or "no object"
        )


def check(folder, is_sample, suffix, targets, compile_source):
    sources = {path.read_text(): path for path in sorted(folder.rglob(f"*{suffix}"))}
    jobs = list(zip(sources, cycle(targets)) if is_sample else product(sources, targets))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        faults = list(pool.map(lambda job: compile_source(*job), jobs))
    for (source, target), fault in zip(jobs, faults, strict=True):
        if fault:
            print(f"FAIL {sources[source]} for {target}: {fault[:2000]}")
    kernel_count = sum(source.count("\nKERNEL(") for source in sources)
    print(f"{kernel_count} kernels of {len(sources)} programs, for {', '.join(targets)}")
    return kernel_count > 0 and not any(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that KILN_DUMP has filled")
    parser.add_argument(
        "--sample", action="store_true", help="only one target of each maker for a program"
    )
    arguments = parser.parse_args()
    verdicts = []
    for name, is_present, *what in (
        ("NVRTC", load_nvrtc(), ".cu", NVIDIA, compile_cuda),
        (CLANG, shutil.which(CLANG), ".hip", AMD, compile_hip),
    ):
        if is_present:
            verdicts.append(check(arguments.folder, arguments.sample, *what))
        else:
            print(f"Skipped: {name} is not installed.")
    return int(not all(verdicts)) if verdicts else SKIPPED


if __name__ == "__main__":
    sys.exit(main())
