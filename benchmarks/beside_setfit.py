"""The methods for few labels beside SetFit, on the same encoder, rows and threads of the CPU."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"


def _last_line(*command: object) -> dict[str, Any]:
    printed = subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(printed.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.beside_setfit", description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds CORPUS_train_10.csv and CORPUS_test.csv.")
    parser.add_argument("python", help="The Python of an environment of its own, after pip install setfit.")
    parser.add_argument("--corpus", default="banking77")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    files = [options.folder / f"{options.corpus}_{split}.csv" for split in ("train_10", "test")]
    setfit = _last_line(options.python, Path(__file__).with_name("setfit_fit.py"), BACKBONE, *files, options.threads)
    print("| Method | Accuracy | Seconds | SetFit's time over this |\n|---|---|---|---|")
    print(f"| SetFit | {setfit['accuracy']:.3f} | {setfit['seconds']:.1f} | 1 |", flush=True)
    for method in ("FrozenTransformer", "FewShotTransformer"):
        flags = [f"--threads={options.threads}", f"--model={method}", f"--model.backbone={BACKBONE}"]
        ours = _last_line(sys.executable, "-m", "benchmarks.fixed_split", *files, *flags)
        print(ours, file=sys.stderr)
        speed = setfit["seconds"] / ours["seconds"]
        print(f"| {method} | {ours['accuracy']:.3f} | {ours['seconds']:.1f} | {speed:.1f} |", flush=True)


if __name__ == "__main__":
    main()
