import threading
import time

import pytest

from cmw_keras.text import pools


@pytest.mark.parametrize("jobs", [0, 1, 5, 12])
def test_a_fault_ends_the_processes_quietly_however_many_jobs_wait(jobs, monkeypatch):
    faults = []
    monkeypatch.setattr(threading, "excepthook", faults.append)
    with pytest.raises(LookupError), pools.PROCESSES.open(2) as executor:
        waiting = [executor.submit(time.sleep, 0.05) for _ in range(jobs)]
        raise LookupError
    assert all(job.done() for job in waiting) and not faults
