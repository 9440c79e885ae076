// Calls that only some MPIs have, each found by its name and its result checked.
#pragma once

#include "ring.h"

void check_large_count_forms(Ring ring);
void check_send_receives(Ring ring);
void check_persistent_collectives(Ring ring);
void check_status_queries(Ring ring);
