// As a preload this keeps every program from starting, like a guard that needs a newer glibc.
extern int missing_from_the_image;
int* const needed_at_load = &missing_from_the_image;
