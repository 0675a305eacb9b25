/* Every module includes these. Parsing them takes longer than compiling most modules does. */
#include <Python.h>

#include "simd.h"
