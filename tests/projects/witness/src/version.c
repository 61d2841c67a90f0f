#ifdef __cplusplus
extern "C"
#endif
const char *NAME(void) { return __VERSION__; }
