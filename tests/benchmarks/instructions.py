"""The uniform kernels' instruction mix, from their disassembly. It needs no GPU.

python instructions.py [ARCHITECTURE]     (default: 90)
"""

import collections
import importlib.metadata
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NVCC = runpy.run_path(str(ROOT / "cuda/nvcc.py"))
VARIANTS = {"plain": "-DHL_MULTIPLY_ADD=0", "multiply-add": "-DHL_MULTIPLY_ADD=1"}
ALU = {"IADD3", "ISETP", "LEA", "LOP3", "MOV", "PRMT", "SEL", "SHF", "FMNMX", "FSEL", "FSETP"}


def compile_cubin(source, architecture, *flags):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kernels.cubin")
        NVCC["compile_kernels"](source, output, "--cubin", f"-arch=sm_{architecture}", *flags)
        return output.read_bytes()


def disassemble(cubin):
    tool = shutil.which("nvdisasm") or importlib.metadata.distribution(
        "nvidia-cuda-nvdisasm"
    ).locate_file("nvidia/cu13/bin/nvdisasm")
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        return subprocess.check_output([tool, "--print-code", file.name], text=True)


def main_loop(listing, kernel):
    """The opcodes of the kernel's longest loop."""
    code = listing.split(f".text.{kernel}:")[1].split("//-----")[0]
    loops = re.finditer(r"(?=^(\.L_x_\d+):(.*?BRA[^\n]*\(\1\)))", code, re.M | re.S)
    body = max((loop[2] for loop in loops), key=len)
    return re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\d\s+)?([A-Z0-9]+)", body)


def report(cubins, architecture):
    print(f"sm_{architecture}, instructions for each value in the main loop")
    for variant, cubin in cubins.items():
        listing = disassemble(cubin)
        for dtype, width in (("float32", 4), ("float64", 2)):
            mix = collections.Counter(main_loop(listing, f"hl_uniform_dense_{dtype}"))
            alu = sum(mix[opcode] for opcode in ALU)
            common = ", ".join(f"{opcode} {n / width:.0f}" for opcode, n in mix.most_common(5))
            print(
                f"{variant:<13}{dtype} {mix.total() / width:4.0f} in all, {alu / width:3.0f} on "
                f"the ALU pipe, {mix['LDL'] + mix['STL']} to local memory: {common}"
            )


def compile_variants(architecture):
    source = ROOT / "cuda/kernels.cu"
    return {name: compile_cubin(source, architecture, flag) for name, flag in VARIANTS.items()}


if __name__ == "__main__":
    chosen = sys.argv[1] if len(sys.argv) > 1 else "90"
    report(compile_variants(chosen), chosen)
