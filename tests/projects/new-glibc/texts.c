/* Prints what strtof128, strfromf128 and fmemopen give for awkward and seeded input, and tries sysconf and clock. */
#define _GNU_SOURCE
#include <errno.h>
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define EACH(item, array) for (__typeof__(&*array) item = array; item < array + sizeof array / sizeof *array; item++)
typedef union { _Float128 number; unsigned long words[2]; } quad;

static unsigned long state;
static unsigned long any(void) { return state = state * 6364136223846793005UL + 1442695040888963407UL; }
static unsigned below(unsigned bound) { return (any() >> 33) % bound; }

static _Float128 read_number(const char *text) {
    char *end;
    errno = 0;
    quad read = {strtof128(text, &end)};
    printf("%.60s: %016lx%016lx %ld %d\n", text, read.words[1], read.words[0], end - text, errno);
    return read.number;
}

static void write_number(_Float128 number) {
    static const char *FORMATS[] = {"%a", "%.0a", "%.5A", "%.30a", "%e", "%.0e", "%.35E", "%f", "%.0f", "%.3F", "%.50f", "%g", "%.0g", "%.36G"};
    char text[100];
    EACH(format, FORMATS) printf("%s %d %s\n", *format, strfromf128(text, sizeof text, *format, number), text);
    printf("%d\n", strfromf128(NULL, 0, "%g", number));
}

static void float128(void) {
    static const char *TEXTS[] = {
        "", " ", "-", "x", ".", "0", "-0.0", " +1", "1e", "1e+", ".5", "2.5", "0.0005", "9.9999996", "999999.5", "0.0001", "0.00001",
        "1e4932", "1.2e4932", "1e99999999999999999999", "0e99999", "-1e-4965", "3.2e-4966", "3.3e-4966", "1e-5100", "3.4e-4932",
        "inf", "-Infinity", "nan", "-nan", "0x", "0x.8p1", "0X1.Fp+16383", "0x1p16384", "-0x1p-16494", "0x1p-16495", "0x1.8p-16495",
        "0x1.00000000000000000000000000008", "0x1.000000000000000000000000000080000001", "0x1.00000000000000000000000000018",
        "0xffffffffffffffffffffffffffffffffffff", "10384593717069655257060992658440193", "10384593717069655257060992658440195",
        "10384593717069655257060992658440193.00000000000000000000000000000000000001",
    };
    static const int MODES[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    static char text[13000];
    EACH(mode, MODES) {
        fesetround(*mode);
        EACH(each, TEXTS) write_number(read_number(*each));
        for (int round = 0; round < 40; round++) {
            snprintf(text, sizeof text, "%ld.%lue%d", any(), any(), round % 4 ? (int)below(80) - 60 : (int)below(9900) - 4980);
            write_number(read_number(text));
        }
    }
    /* Every digit of a tiny number. */
    strfromf128(text, sizeof text, "%.12000e", (quad){.words = {any(), 1}}.number);
    puts(text), read_number(text);
}

static void memory_streams(void) {
    static const char *MODES[] = {"r", "rb", "r+", "w", "w+", "a", "a+"};
    EACH(mode, MODES) for (int round = 0; round < 60; round++) {
        char bytes[] = "one\0two three", got[8];
        size_t size = round % 13 + !strcmp(*mode, "w+"); /* in that mode glibc writes to an empty buffer */
        FILE *stream = fmemopen(bytes, size, *mode);
        setvbuf(stream, NULL, _IONBF, 0);
        printf("%s %ld:", *mode, size);
        for (int step = 0; step < 4; step++) {
            size_t count = below(5);
            int result = fseek(stream, (int)below(6) - 2, below(3));
            printf(" %d", result);
            if (below(2) && strpbrk(*mode, "r+")) {
                count = fread(got, 1, count, stream);
                for (size_t place = 0; place < count; place++) printf(" %02x", got[place]);
            } else if (strpbrk(*mode, "wa+")) {
                /* Of a write that does not fit, stdio itself reports another length in 2.17. */
                fwrite("ABC\0", 1, count, stream);
            }
            clearerr(stream);
        }
        fclose(stream);
        EACH(byte, bytes) printf(" %02x", *byte);
        puts("");
    }
    char word[8] = "";
    FILE *own = fmemopen(NULL, 8, "w+");
    fputs("word", own), fseek(own, -3, SEEK_END), puts(fgets(word, sizeof word, own)), fclose(own);
}

static volatile int handled;
static void handle(int number) { handled = number; }

static void signal_stack(void) {
    stack_t stack = {.ss_sp = malloc(SIGSTKSZ), .ss_size = SIGSTKSZ};
    printf("%d %d\n", sigaltstack(&stack, NULL), MINSIGSTKSZ >= 2048 && SIGSTKSZ >= 4 * MINSIGSTKSZ);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL), raise(SIGUSR1);
    printf("%d %ld %ld\n", handled, sysconf(_SC_PAGESIZE), sysconf(9999));
}

int main(void) {
    float128(), memory_streams(), signal_stack();
    printf("%d\n", clock() % 10000 || clock() % 10000 || clock() % 10000);
}
