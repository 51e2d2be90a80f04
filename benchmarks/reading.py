"""Time and memory to read synthetic markers in each format, at the usual size and ten times it."""

import argparse
import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import harness
import psutil

from motorloop.data.reading import read_recording
from tests.motorloop.data import writers

SAMPLE_SECONDS = 0.002


def resident_bytes(process: psutil.Process) -> int:
    """With that of the process that parses C3D or MAT."""
    try:
        return sum(each.memory_info().rss for each in [process, *process.children()])
    except psutil.NoSuchProcess:
        return 0


def peak_growth(path: Path) -> int:
    process = psutil.Process()
    samples = [resident_bytes(process)]
    reader = threading.Thread(target=read_recording, args=[path])
    reader.start()
    while reader.is_alive():
        samples.append(resident_bytes(process))
        time.sleep(SAMPLE_SECONDS)
    return max(samples) - samples[0]


def measure(tiny: Path, path: Path, repeats: int) -> tuple[float, int]:
    """The least seconds, and the peak of added resident bytes, with imports already done."""
    read_recording(tiny)
    growth, seconds = peak_growth(path), []
    for _ in range(repeats):
        began = time.perf_counter()
        read_recording(path)
        seconds.append(time.perf_counter() - began)
    return min(seconds), growth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=6000, help="usual: a minute at 100 Hz")
    parser.add_argument("--markers", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = []
    # A new process each time, or memory freed by one read would serve the next.
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with pool, tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for writer in writers.SUFFIXES:
            tiny, row = writers.write(writer, Path(small)), [writer.__name__]
            for frames in (options.frames, 10 * options.frames):
                markers = writers.synthetic_markers(frames, options.markers)
                path = writers.write(writer, Path(large), *markers)
                seconds, growth = pool.submit(measure, tiny, path, options.repeats).result()
                row += [f"{path.stat().st_size / 1e6:.0f}", f"{seconds:.3f}", f"{growth / 1e6:.0f}"]
                path.unlink()
            rows.append(row)
    measures = ("file (MB)", "time (s)", "memory (MB)")
    harness.print_table(["Format", *(f"{n}× {what}" for n in (1, 10) for what in measures)], rows)


if __name__ == "__main__":
    main()
