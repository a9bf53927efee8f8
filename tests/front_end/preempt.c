/* The trap flag of x86 raises a signal after each instruction of the task. Its handler is the interrupt. */
#include "est.c"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 600 };
static est_signals_t samples[SAMPLES];
static est_t split, whole;
static volatile int taken, pace;

static void interrupt(int number)
{
    const unsigned waiting = (split.queue_head + 2 * LENGTH - split.queue_tail) % (2 * LENGTH);
    (void)number;
    if (taken < SAMPLES && waiting < LENGTH && rand() % pace == 0) {
        (void)est_acquire(&split, &samples[taken++]);
    }
}

static __attribute__((noinline)) void toggle_traps(void)
{
    __asm__ volatile("pushfq; xorq $0x100, (%%rsp); popfq" ::: "memory", "cc");
}

int main(void)
{
    est_init(&whole);
    est_init(&split);
    for (int k = 0; k < SAMPLES; k++) {
        samples[k].u = k % 97 == 50 ? __builtin_nanf("") : (float)rand() / (float)RAND_MAX;
        samples[k].y = (float)rand() / (float)RAND_MAX;
        (void)est_step(&whole, &samples[k]);
    }
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = interrupt}, NULL);
    while (taken < SAMPLES) {
        pace = 1 << (taken / 60);
        toggle_traps();
        (void)est_process(&split);
        toggle_traps();
    }
    while (est_process(&split) != EST_EMPTY) {
    }
    return memcmp(&split, &whole, sizeof whole) != 0 || whole.rejected_signals == 0;
}
