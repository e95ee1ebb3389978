import subprocess
import sys

SPEED = ["stepwise", "families", "mrmr", "wrappers", "ensembles", "best_subset", "assessment"]

failed = []
for suite in sys.argv[1:] or SPEED:
    print(f"\n## {suite}", flush=True)
    # One process a suite, since some peers change global settings when they are imported.
    if subprocess.run([sys.executable, "-m", f"benchmarks.{suite}"]).returncode:
        failed.append(suite)
if failed:
    sys.exit(f"\nFailed: {', '.join(failed)}")
