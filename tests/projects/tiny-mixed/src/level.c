#include "level.h"

int c_level(void) { return LEVEL; }
