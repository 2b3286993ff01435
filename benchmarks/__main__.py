"""Run the benchmarks and print Markdown tables: python -m benchmarks [TOPIC ...]"""

import sys
from importlib import import_module
from pathlib import Path

TOPICS = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef run(" in path.read_text())

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(TOPICS):
        sys.exit(f"unknown topics {sorted(unknown)}; choose from {TOPICS}")
    for topic in sys.argv[1:] or TOPICS:
        print(f"\n## {topic}\n\n| what | measured | target | met |\n| --- | --- | --- | --- |")
        for row in import_module(f"benchmarks.{topic}").run():
            met = "" if row.met is None else "yes" if row.met else "**no**"
            print(f"| {row.name} | {row.measured} | {row.target} | {met} |", flush=True)
