// The AVX-512 twins. The other kernels wait for memory or for the divider, so wider vectors would not help them.
#define WIDE
#include "resample8.c"
