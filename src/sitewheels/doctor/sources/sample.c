/* Uses what most C extensions do: threads, files and maths. Each sample's `sample(2)` returns 42. */
#include <math.h>
#include <pthread.h>
#include <sys/stat.h>

static void *work(void *number) {
    *(int *)number = (int)pow(*(int *)number, 5.0) + 10;
    return 0;
}

int sample(int number) {
    pthread_t thread;
    struct stat root;
    if (stat("/", &root) || pthread_create(&thread, 0, work, &number) || pthread_join(thread, 0)) return -1;
    return number;
}
