"""Works out what a run does next by replaying its committed steps, and does it.

A program (`graph` or `orchestration`) is a generator of `moves`. `walk` answers it from the
journal until it comes to something new. `driver` and `jobs` do the slow parts in a worker.
"""
