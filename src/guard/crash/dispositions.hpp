// Keeps the guard's handler in front for the fatal signals, while the program sees and sets its own as ever.
#pragma once

#include <csignal>

namespace mpimedic::guard::crash {

using Handler = void (*)(int, siginfo_t*, void*);

// Takes over what is installed now. Does nothing the second time.
void stand_in_front(int signal, Handler handler);

// sigaction(2), as the program should experience it.
int program_sigaction(int signal, const struct sigaction* action, struct sigaction* before);
sighandler_t program_signal(int signal, sighandler_t handler);

// The rest is safe in the handler.

// What the kernel would do for the program now, including the reset of a handler that runs only once.
struct sigaction take_program_action(int signal);

sighandler_t program_handler(int signal);

// Lets the signal's default action have its way from now on.
void step_aside(int signal);

}  // namespace mpimedic::guard::crash
