/* The highest x86-64 level from which the compiler may take instructions. */
#if defined(__AVX512F__)
#define LEVEL 4
#elif defined(__AVX__)
#define LEVEL 3
#elif defined(__SSE3__)
#define LEVEL 2
#else
#define LEVEL 1
#endif
