/* Prints the most cycles that a step takes on an ATmega2560, counted by Timer 1 in eights. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <stdlib.h>

#include "est.h"

static est_t estimator;

int main(void)
{
    union { est_signals_t named; VALUE each[sizeof(est_signals_t) / sizeof(VALUE)]; } in;
    const size_t count = sizeof in.each / sizeof *in.each;
    unsigned long most = 0;
    char text[12];

    est_init(&estimator);
    TCCR1B = _BV(CS11);
    for (int sample = 0; sample < 300; sample++) {
        in.each[0] = (VALUE)(random() % 21 - 10); /* the output, which starts as its noise */
        for (size_t i = 1; i < count; i++) {
            in.each[i] = (VALUE)(random() % 2001 - 1000);
            in.each[0] += in.each[i];
        }
        TCNT1 = 0;
        est_step(&estimator, &in.named);
        const unsigned long cycles = 8UL * TCNT1;
        most = cycles > most ? cycles : most;
    }
    UCSR0B = _BV(TXEN0);
    for (const char *letter = ultoa(most, text, 10);; letter++) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *letter ? *letter : '\n';
        if (!*letter) {
            break;
        }
    }
    cli();
    sleep_mode();
}
