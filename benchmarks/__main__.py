"""Every benchmark, each in a process of its own: `make bench`."""

import subprocess
import sys

for name in ("library", "pipeline", "reading", "training"):
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
