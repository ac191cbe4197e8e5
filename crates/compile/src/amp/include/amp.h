// C++ AMP for lanewise.
#pragma once

// Microsoft's amp.h brings these along, and programs rely on it.
#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <functional>
#include <limits>
#include <map>
#include <math.h>
#include <memory>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "amp/accelerator.h"
#include "amp/array.h"
#include "amp/copy.h"
#include "amp/index.h"
#include "amp/intrinsics.h"
#include "amp/launch.h"
#include "amp/view.h"
#include "ppl.h"
