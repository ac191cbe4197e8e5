// Short vectors only: lanewise has no C++ AMP textures.
#pragma once

#include "amp_short_vectors.h"
