// lanewise's own CUDA runtime. Device memory and launches are in the `lanewise run` process, and all work is done
// by the time its call returns. As on a GPU, a kernel's output and its fault show only once the program waits.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "link.h"

#include "state.hpp"
#include "streams.hpp"
#include "memory.hpp"
#include "textures.hpp"
#include "kernels.hpp"
#include "graphs.hpp"
#include "device.hpp"
#include "driver.hpp"
#include "errors.hpp"
