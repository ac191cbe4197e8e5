"""Scales each row of a matrix to length 1, with pyopencl. The third batch has a row of zeros, which becomes NaN.

    lanewise run --when nan -- python3 normalize.py
"""

import numpy as np
import pyopencl as cl
import pyopencl.array

SOURCE = """
kernel void normalize_rows(global float4 *rows)
{
    size_t i = get_global_id(0);
    float size = length(rows[i]);
    rows[i] /= size;
}
"""

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
normalize_rows = cl.Program(queue.context, SOURCE).build().normalize_rows
for batch in range(1, 5):
    host = np.arange(256, dtype=np.float32).reshape(64, 4)
    host[37] *= batch != 3
    rows = cl.array.to_device(queue, host)
    normalize_rows(queue, (64,), None, rows.data)
    print(f"batch {batch}: the squares add up to {(rows * rows).get().sum():.1f}")
