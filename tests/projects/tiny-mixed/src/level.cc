#include "level.h"

extern "C" int cxx_level() { return LEVEL; }
