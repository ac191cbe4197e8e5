// C++ AMP for lanewise.
#pragma once

#include "amp/accelerator.h"
#include "amp/array.h"
#include "amp/copy.h"
#include "amp/index.h"
#include "amp/intrinsics.h"
#include "amp/launch.h"
#include "amp/view.h"

namespace Concurrency = concurrency;
