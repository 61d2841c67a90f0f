/* Fills, grows and frees blocks of many sizes, then prints the page size. Fails if a block lost its content. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLOCKS 200

int main(void) {
    unsigned char *blocks[BLOCKS] = {0};
    size_t sizes[BLOCKS] = {0};
    for (int turn = 0; turn < 5 * BLOCKS; turn++) {
        int at = rand() % BLOCKS;
        size_t size = 1 + rand() % (1 << rand() % 22);
        if (turn % 3 == 0) {
            free(blocks[at]);
            blocks[at] = NULL;
            sizes[at] = 0;
        }
        if (!(blocks[at] = realloc(blocks[at], size))) return 1;
        for (size_t byte = 0; byte < size && byte < sizes[at]; byte += 509)
            if (blocks[at][byte] != at + 1) return 2;
        memset(blocks[at], at + 1, sizes[at] = size);
    }
    printf("%ld\n", sysconf(_SC_PAGESIZE));
}
