// What the vector routines share.
#include "../lanes/lanes.h"
#include "vector.h"

INLINE floats clamp(floats x, floats low, floats high) { return smaller(larger(x, low), high); }
INLINE floats magnitude(floats x) { return (floats)((ints)x & INT32_MAX); }
INLINE floats floor_if(bool whole, floats x) { return whole ? floor_floats(x) : x; }
INLINE floats fit(floats x, aug_levels l) { return floor_if(l.whole, clamp(x, all(0), all(l.top))); }
